// Tunings as a JSON file that can be shipped. docs/shipping.md has the format.
//
// These throw std::runtime_error with the file's name and the cause. Any thread may call them.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "cache/store.hpp"

namespace clpulse::store {

std::vector<Tuning> read_tuning_file(const std::filesystem::path& file);

/// Writes each winner, and the trials of each tuning that has none yet. A file that was there is
/// replaced only by a whole one. Returns how many tunings it wrote.
std::size_t export_tunings(const Store& store, const std::filesystem::path& file);

struct Imported {
  std::size_t read = 0;
  std::size_t added = 0;  ///< Those that had something that the store lacked.
};
/// If one of the files cannot be read, the store stays as it was.
Imported import_tunings(const Store& store, std::span<const std::filesystem::path> files);

}  // namespace clpulse::store
