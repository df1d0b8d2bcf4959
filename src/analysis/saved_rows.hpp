#pragma once

#include <istream>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "common/function_ref.hpp"
#include "report/records.hpp"

namespace clpulse::analysis {

/// Reads the files of `--csv`, of any release. It owns the names and labels that it gives out.
///
/// Thread safety: none.
class SavedRows {
 public:
  using Visit = FunctionRef<void(const report::Command&, const report::ProcessLabel&)>;

  /// Throws std::runtime_error with the cause and the line. `name` is for warnings.
  void read(std::istream& file, const std::string& name, Visit visit);

  const std::vector<std::string>& warnings() const { return warnings_; }
  /// False if a spreadsheet has rounded the times at which commands ran.
  bool has_exact_times() const { return has_exact_times_; }

 private:
  class Cells;

  report::Command command_in(const Cells& cells);
  void read_times(const Cells& cells, report::Command& command);
  const report::ProcessLabel& process_in(const Cells& cells);
  std::string_view lasting(std::string_view text);

  std::set<std::string, std::less<>> texts_;
  std::map<std::pair<unsigned, std::string_view>, report::DeviceLabel> devices_;
  /// By file too, since ids are used again.
  std::map<std::tuple<std::size_t, std::string_view, int, std::optional<int>>, report::ProcessLabel>
      processes_;
  std::size_t files_ = 0;
  std::vector<std::string> warnings_;
  bool has_exact_times_ = true;
  bool file_is_rounded_ = false;
};

}  // namespace clpulse::analysis
