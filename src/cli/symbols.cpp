#include "cli/symbols.hpp"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <algorithm>
#include <cstdlib>
#include <span>

namespace clpulse::cli {
namespace {

using check::Frame;

template <typename T>
using Malloced = std::unique_ptr<T, decltype([](void* block) { std::free(block); })>;

// With no parameters, and no suffix of the optimizer's.
std::string function_name(const char* symbol) {
  if (symbol == nullptr) return {};
  std::string name = symbol;
  name = name.substr(0, name.find_first_of(".@"));
  if (const Malloced<char> plain(name.starts_with("_Z")
                                     ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr)
                                     : nullptr);
      plain)
    name = plain.get();
  std::size_t end = name.rfind(')');
  if (end == std::string::npos) return name;
  for (int depth = 1; depth != 0 && end != 0;) {
    --end;
    depth += name[end] == ')' ? 1 : name[end] == '(' ? -1 : 0;
  }
  return name.substr(0, end);
}

const char* symbol_of(Dwarf_Die& function) {
  Dwarf_Attribute attribute;
  const char* linkage =
      dwarf_formstring(dwarf_attr_integrate(&function, DW_AT_linkage_name, &attribute));
  return linkage != nullptr
             ? linkage
             : dwarf_formstring(dwarf_attr_integrate(&function, DW_AT_name, &attribute));
}

Dwarf_Word number_of(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&entry, name, &attribute), &value);
  return value;
}

bool is_opencl_itself(const Frame& frame) {
  const std::string module = frame.module.substr(frame.module.rfind('/') + 1);
  return module.starts_with("libOpenCL") || module.starts_with("libclpulse") ||
         frame.function.starts_with("cl::") ||
         frame.function.find(" cl::") < frame.function.find('<') ||
         frame.file.ends_with("CL/opencl.hpp") || frame.file.ends_with("CL/cl2.hpp") ||
         frame.file.ends_with("CL/cl.hpp");
}

}  // namespace

class Symbols::Module {
 public:
  explicit Module(const std::string& path) {
    // Separate debug files are found by their build id. The standard search would also ask servers.
    static constexpr Dwfl_Callbacks kCallbacks{.find_debuginfo = dwfl_build_id_find_debuginfo,
                                               .section_address = dwfl_offline_section_address};
    session_.reset(dwfl_begin(&kCallbacks));
    module_ = dwfl_report_elf(session_.get(), "", path.c_str(), -1, 0, true);
    dwfl_report_end(session_.get(), nullptr, nullptr);
  }

  // Innermost first.
  void add_frames(Frame frame, std::vector<Frame>& frames) const {
    if (module_ != nullptr) {
      Dwarf_Addr bias = 0;
      if (Dwarf_Die* unit = unit_at(frame.address, bias))
        add_inlined_calls(*unit, frame.address - bias, frame, frames);
      frame.function = function_name(dwfl_module_addrname(module_, frame.address));
    }
    frames.push_back(std::move(frame));
  }

 private:
  // Clang leaves out the index that dwfl_module_addrdie needs.
  Dwarf_Die* unit_at(Dwarf_Addr address, Dwarf_Addr& bias) const {
    Dwarf_Die* unit = nullptr;
    while ((unit = dwfl_module_nextcu(module_, unit, &bias)) != nullptr &&
           dwarf_haspc(unit, address - bias) != 1)
      continue;
    return unit;
  }

  // Leaves `frame` at the line of the outermost call.
  static void add_inlined_calls(Dwarf_Die& unit, Dwarf_Addr address, Frame& frame,
                                std::vector<Frame>& frames) {
    Dwarf_Line* line = dwarf_getsrc_die(&unit, address);
    const char* file = dwarf_linesrc(line, nullptr, nullptr);
    if (file == nullptr) return;
    frame.file = file;
    dwarf_lineno(line, &frame.line);

    Dwarf_Die* found = nullptr;
    const int innermost = dwarf_getscopes(&unit, address, &found);
    const Malloced<Dwarf_Die> at_address(found);
    Dwarf_Files* files = nullptr;
    if (innermost <= 0 || dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return;
    found = nullptr;
    const int count = dwarf_getscopes_die(at_address.get(), &found);
    const Malloced<Dwarf_Die> enclosing(found);
    for (Dwarf_Die& scope : std::span(found, std::max(count, 0))) {
      if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine) continue;
      frame.function = function_name(symbol_of(scope));
      frames.push_back(frame);
      file = dwarf_filesrc(files, number_of(scope, DW_AT_call_file), nullptr, nullptr);
      frame.file = file != nullptr ? file : "";
      frame.line = static_cast<int>(number_of(scope, DW_AT_call_line));
    }
  }

  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_{nullptr, dwfl_end};
  Dwfl_Module* module_ = nullptr;
};

Symbols::Symbols() = default;
Symbols::~Symbols() = default;

std::vector<Frame> Symbols::resolve(const std::vector<Frame>& stack) {
  std::vector<Frame> frames;
  for (const Frame& frame : stack) {
    std::unique_ptr<Module>& module = modules_[frame.module];
    if (module == nullptr) module = std::make_unique<Module>(frame.module);
    module->add_frames(frame, frames);
  }
  const auto main = std::ranges::find(frames, "main", &Frame::function);
  if (main != frames.end()) frames.erase(main + 1, frames.end());
  const auto own = std::ranges::find_if_not(frames, is_opencl_itself);
  if (own != frames.end()) frames.erase(frames.begin(), own);
  return frames;
}

}  // namespace clpulse::cli
