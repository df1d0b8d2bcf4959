// The two CSV formats. Columns are only ever added, at the end. Every number is an integer, so that
// no locale misreads one.
#pragma once

#include "report/summary.hpp"
#include "report/text.hpp"

namespace clpulse::report {

inline constexpr std::string_view kCommandHeader =
    "process,device,device_name,queue,phase,kind,kernel,global_size,local_size,bytes,queued_ns,"
    "submitted_ns,started_ns,ended_ns,duration_ns,status,time_source,batched,first_launch,"
    "compile_wait_ns,range,host,rank,boot_time_ms,enqueued_ns,unblocked_ns,dependencies_ended_ns,"
    "flushed_ns,waited_ns,blocking,zero_copy\n";

inline constexpr std::string_view kSummaryHeader =
    "process,device,device_name,phase,kind,kernel,local_size,count,total_ns,median_ns,p99_ns,bytes,"
    "bytes_per_second,compile_wait_ns,failed,untimed,time_source,host,rank\n";

void put_row(Text& text, const ProcessLabel& process, const Command& command);
void put_row(Text& text, const ProcessLabel& process, const SummaryRow& row);

}  // namespace clpulse::report
