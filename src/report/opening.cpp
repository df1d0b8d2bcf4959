#include "report/opening.hpp"

#include <unistd.h>

#include <cerrno>

#include "os/job.hpp"
#include "os/report_file.hpp"
#include "os/thread.hpp"
#include "os/wakeup.hpp"

namespace clpulse::report {
namespace {

using namespace std::chrono_literals;

constexpr Duration kOfferPatience = 1s;
constexpr Duration kOfferPause = 100ms;

void describe_process(Request& request) {
  request.process = getpid();
  request.program.assign(program_invocation_short_name);
  request.began = nanoseconds(steady_now());
  request.rank = os::job_rank();
  if (!request.rank) return;
  request.host.assign(os::host_name());
  request.boot_time_ms =
      std::chrono::round<std::chrono::milliseconds>(
          std::chrono::system_clock::now().time_since_epoch() - steady_now().time_since_epoch())
          .count();
}

// An offer is the journal's descriptor, and then those of the files that are wanted.
bool offer(Journal& journal, int memory, const Outputs& outputs, const std::string& mailbox) {
  std::vector<int> descriptors{memory};
  for (const auto& output : outputs) {
    if (output != nullptr) descriptors.push_back(output->descriptor());
  }
  if (memory >= 0 && os::send_descriptors(mailbox, descriptors)) {
    const Instant deadline = steady_now() + kOfferPatience;
    while (journal.shared.stage == Journal::offered && steady_now() < deadline)
      os::sleep_while_equal(journal.shared.stage, Journal::offered, kOfferPause.count());
  }
  journal.settle_offer(Journal::kept);
  return journal.shared.stage == Journal::taken;
}

}  // namespace

Opened open_journal(const Options& options) {
  const os::NoCancellation no_cancellation;
  const int memory = options.mailbox.empty()
                         ? -1
                         : os::make_memory_file("clpulse-journal", sizeof(Journal::Shared));
  Opened opened{Journal::create(memory)};
  if (opened.journal == nullptr) {
    if (memory >= 0) close(memory);
    throw std::bad_alloc();
  }
  Request& request = opened.journal->shared.request;
  describe_process(request);
  request.prints_summary = options.summary;
  Outputs outputs;
  const std::array patterns{&options.csv, &options.trace, &options.summary_csv};
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!patterns[i]->empty()) outputs[i] = Output::claim(*patterns[i], report_file::path());
    if (outputs[i] == nullptr) continue;
    request.files[i].path.assign(outputs[i]->path());
    request.files[i].is_stream = outputs[i]->is_stream();
  }
  const bool taken = offer(*opened.journal, memory, outputs, options.mailbox);
  if (memory >= 0) close(memory);
  if (!taken) opened.renderer = std::make_unique<Renderer>(*opened.journal, std::move(outputs));
  return opened;
}

Opened answer_offer(const os::Delivery& offer, bool accept) {
  std::span<const int> descriptors = offer.descriptors;
  if (descriptors.empty()) return {};
  Opened opened{Journal::attach(descriptors.front())};
  close(descriptors.front());
  descriptors = descriptors.subspan(1);
  Outputs outputs;
  for (std::size_t i = 0; opened.journal != nullptr && i < outputs.size(); ++i) {
    const Request::File& file = opened.journal->shared.request.files[i];
    if (file.path.size == 0) continue;
    // This process may have had no room for another descriptor.
    accept = accept && !descriptors.empty();
    if (descriptors.empty()) break;
    outputs[i] = std::make_unique<Output>(descriptors.front(), file.path.text(), file.is_stream);
    descriptors = descriptors.subspan(1);
  }
  for (const int unused : descriptors) close(unused);
  if (opened.journal != nullptr &&
      opened.journal->settle_offer(accept ? Journal::taken : Journal::kept) && accept) {
    opened.renderer = std::make_unique<Renderer>(*opened.journal, std::move(outputs));
  }
  return opened;
}

}  // namespace clpulse::report
