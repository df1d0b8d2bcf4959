// The files that the command loads into other programs, and the variables that name them.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace clpulse::cli {

inline constexpr std::string_view kLayerFile = "libclpulse_layer.so";

/// A file under the lib folder of this install or build tree. Throws if it is missing.
std::filesystem::path find_part(std::string_view relative_path);

/// The entries of a variable that holds a list with colons.
std::vector<std::string> list_variable(const char* name);
std::string joined(const std::vector<std::string>& entries);

bool is_our_layer(const std::string& entry);
/// OPENCL_LAYERS as it is now, without clpulse's layer, or with it nearest the program.
std::string layers_without_ours();
std::string layers_with_ours();

}  // namespace clpulse::cli
