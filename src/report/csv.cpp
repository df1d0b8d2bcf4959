#include "report/csv.hpp"

#include "common/names.hpp"

namespace clpulse::report {
namespace {

template <typename... Values>
void put_cells(Text& text, const Values&... values) {
  ((put(text, values), text.push_back(',')), ...);
}

// A value that does not apply is an empty cell, never a zero.
template <typename... Values>
void put_cells_if(bool known, Text& text, const Values&... values) {
  if (known) return put_cells(text, values...);
  for (std::size_t i = 0; i < sizeof...(values); ++i) text.push_back(',');
}

void put_origin(Text& text, int process, const DeviceLabel* device) {
  put_cells(text, process);
  if (device == nullptr) return put(text, ",,");
  put_cells(text, device->number, Cell{device->name});
}

}  // namespace

void put_row(Text& text, const ProcessLabel& process, const Command& command) {
  put_origin(text, process.id, command.device);
  put_cells_if(command.queue != 0, text, command.queue);
  put_cells(text, name_of(command.phase), command.kind, Cell{command.kernel}, command.global,
            command.local, command.bytes, command.queued);
  put_cells_if(command.timed(), text, command.submitted, command.started, command.ended,
               command.duration());
  put_cells(text, status_name(command.status), name_of(command.source),
            command.source == TimeSource::batch ? 1 : 0, command.first_launch ? 1 : 0);
  put_cells(text, command.compile_wait, Cell{command.range});
  put_cells_if(process.rank.has_value(), text, Cell{process.host}, process.rank.value_or(0),
               process.boot_time_ms);
  const Readiness& ready = command.ready;
  for (const Nanoseconds time :
       {ready.enqueued, ready.unblocked, ready.dependencies_ended, ready.flushed, command.waited}) {
    put_cells_if(time != 0, text, time);
  }
  put_all(text, command.blocking ? "1," : "0,", command.zero_copy ? "1\n" : "0\n");
}

void put_row(Text& text, const ProcessLabel& process, const SummaryRow& row) {
  put_origin(text, process.id, row.device);
  put_cells(text, name_of(row.phase), row.kind, Cell{row.kernel}, row.local, row.count, row.total);
  put_cells_if(row.count != 0, text, row.median, row.p99);
  put_cells(text, row.bytes);
  put_cells_if(row.bytes_per_second() != 0, text, fmt::format("{:.0f}", row.bytes_per_second()));
  put_cells(text, row.compile_wait, row.failed, row.untimed);
  put_cells(text, name_of(row.source), Cell{process.host});
  if (process.rank) put(text, *process.rank);
  text.push_back('\n');
}

}  // namespace clpulse::report
