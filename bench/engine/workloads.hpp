// What a contender's process does.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace clpulse::bench {

using Figures = std::map<std::string, double>;
using Turn = std::function<Figures()>;

/// Prepares the workload that `arguments` name, and gives `serve` the function that runs a turn.
void serve_workload(const std::vector<std::string>& arguments,
                    const std::function<void(const Turn&)>& serve);

}  // namespace clpulse::bench
