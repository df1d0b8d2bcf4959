#include "cli/trial_monitor.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "os/process_view.hpp"
#include "tune/trial_protocol.hpp"

namespace clpulse::cli {

Duration TrialMonitor::limit() const {
  return limit_.value_or(std::max<Duration>(std::chrono::seconds(30), 10 * longest_step_));
}

void TrialMonitor::poll() {
  // Time in which both processes were stopped, as by Ctrl-Z, is not the trial's.
  const Instant now = steady_now();
  const Duration passed = std::min<Duration>(now - std::exchange(polled_, now), 10 * kPollInterval);
  while (std::optional<os::LineSocket> socket = listener_.accept())
    connections_.push_back({std::move(*socket)});
  for (Connection& connection : connections_) {
    if (connection.step) connection.step->length += passed;
    while (const auto line = connection.socket.receive(false)) handle(connection, *line);
  }
  if (!incident_) incident_ = find_incident();
  connections_.remove_if([](const Connection& each) { return each.socket.has_ended(); });
}

void TrialMonitor::handle(Connection& connection, const std::string& text) {
  const tune::protocol::Line line(text);
  if (line[0] == "tuning") {
    connection.problem = line[1];
    connection.label = line[2];
  }
  Problem& problem = problems_[connection.problem];
  if (line[0] == "tuning") {
    for (const auto& [point, reason] : problem.failures)
      connection.socket.send(fmt::format("failed\t{}\t{}", point, reason));
    if (problem.is_from_earlier_start) connection.socket.send("resumed\t" + problem.seconds);
    connection.socket.send("go");
  } else if (line[0] == "begin") {
    problem.seconds = line[2];
    connection.step = {connection.problem, line[1], connection.label + ": " + line[3]};
  } else if (line[0] == "end" && connection.step) {
    longest_step_ = std::max(longest_step_, connection.step->length);
    if (line[1] == "1") {
      problem.has_worked = true;
      if (worked_.insert(connection.step->description).second) got_further_ = true;
    }
    connection.step.reset();
  }
}

std::optional<TrialMonitor::Incident> TrialMonitor::find_incident() const {
  for (const Connection& connection : connections_) {
    if (!connection.step) continue;
    Incident found{.overran = !connection.socket.has_ended(), .process = connection.socket.peer()};
    if (found.overran && connection.step->length <= limit()) continue;
    for (const Connection& other : connections_) {
      const bool crashed_too = !found.overran && other.socket.peer() == found.process;
      if (other.step && (&other == &connection || crashed_too)) found.steps.push_back(*other.step);
    }
    return found;
  }
  return std::nullopt;
}

void TrialMonitor::fail(const Step& step, const std::string& reason) {
  Problem& problem = problems_[step.problem];
  problem.failures[step.point] = reason;
  // Where nothing has worked yet, the fault may be the program's and not the configuration's.
  if (failed_.insert(step.description).second && problem.has_worked) got_further_ = true;
}

bool TrialMonitor::suspect(const Step& step) { return !suspected_.insert(step.description).second; }

bool TrialMonitor::end_start() {
  connections_.clear();
  incident_.reset();
  for (auto& [id, problem] : problems_) problem.is_from_earlier_start = true;
  return std::exchange(got_further_, false);
}

}  // namespace clpulse::cli
