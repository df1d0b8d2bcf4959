#include "tune/supervisor_link.hpp"

#include <fmt/format.h>

#include "os/message.hpp"
#include "os/variables.hpp"
#include "tune/record.hpp"
#include "tune/trial_protocol.hpp"

namespace clpulse::tune {
namespace {

constexpr std::size_t longest_name = 1000;

std::optional<os::LineSocket> connect_to_command() {
  const std::string name = text_variable(protocol::kSocketVariable);
  if (name.empty()) return std::nullopt;
  std::optional<os::LineSocket> socket = os::LineSocket::connect_to(name);
  if (!socket) say("cannot reach `clpulse tune`, so nothing will end a trial that hangs");
  return socket;
}

}  // namespace

SupervisorLink::SupervisorLink(const std::string& problem, const std::string& label)
    : socket_(connect_to_command()) {
  if (!socket_) return;
  socket_->send(fmt::format("tuning\t{}\t{}", problem, one_line(label, longest_name)));
  while (const std::optional<std::string> text = socket_->receive(true)) {
    const protocol::Line line(*text);
    if (line[0] == "go") return;
    if (line[0] == "resumed") seconds_spent_ = line.number(1);
    if (line[0] == "failed")
      failures_.push_back({static_cast<std::size_t>(line.number(1)), {}, line[2]});
  }
}

store::Part SupervisorLink::part() {
  return protocol::parse_part(text_variable(protocol::kPartVariable)).value_or(store::Part());
}

void SupervisorLink::begin(std::size_t point, const std::string& name, double seconds) const {
  if (socket_)
    socket_->send(fmt::format("begin\t{}\t{}\t{}", point, seconds, one_line(name, longest_name)));
}

void SupervisorLink::end(bool worked) const {
  if (socket_) socket_->send(worked ? "end\t1" : "end\t0");
}

}  // namespace clpulse::tune
