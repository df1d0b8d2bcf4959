// How records get from the program to the renderer, which makes the reports. They pass through
// memory that another process can share, and so outlive the program.
#pragma once

#include <atomic>
#include <climits>
#include <memory>
#include <span>

#include "common/guarded.hpp"
#include "report/records.hpp"

namespace clpulse::report {

/// A record is a RecordHeader and then what is said here. Pointers are the writer's, and serve the
/// reader only as keys.
enum class RecordType : std::uint32_t {
  text,      ///< Its address, and then its letters.
  device,    ///< The address of a DeviceLabel, its number, and then its name.
  command,   ///< A Command, and then any ids of its Arrows, its own first.
  repeats,   ///< A CommandTimes for each further command like the last one, with no arrows.
  span,      ///< A HostSpan, and the same.
  released,  ///< An id that no later arrow will lead from.
  unseen,    ///< A sentence for RunFacts::unseen.
};

struct RecordHeader {
  RecordType type;
  std::uint32_t size;
};

/// Text in shared memory. What does not fit is cut off.
template <std::size_t Capacity>
struct FixedText {
  std::size_t size = 0;
  std::array<char, Capacity> letters;

  void assign(std::string_view text) { size = text.copy(letters.data(), Capacity); }
  std::string text() const { return {letters.data(), std::min(size, Capacity)}; }
};

enum ReportFile : std::uint8_t { kCsv, kTrace, kSummaryCsv, kReportFiles };

/// Which reports the writer wants. It is fixed before the reader begins.
struct Request {
  struct File {
    FixedText<PATH_MAX> path;  ///< Empty if it is not wanted.
    bool is_stream = false;
  };
  std::array<File, kReportFiles> files;
  bool prints_summary = false;
  int process = 0;
  FixedText<NAME_MAX> program;
  FixedText<NAME_MAX> host;
  std::optional<int> rank;
  std::int64_t boot_time_ms = 0;
  Nanoseconds began = 0;
};

/// What changes too often to be worth a record. Any thread may add to it.
struct Counters {
  struct alignas(kCacheLine) Call {
    std::atomic<std::uint64_t> count;
    std::atomic<Nanoseconds> total;
    std::atomic<Nanoseconds> waiting;
    FixedText<64> name;  ///< Set by the first to count.
  };
  std::array<Call, 256> calls;
  std::atomic<std::uint64_t> enqueued;
  std::atomic<std::uint64_t> peak_memory;
};

/// One side's view of a journal. The records are a stream of bytes in a ring.
///
/// Thread safety: one writer and one reader at a time. Neither ever waits for the other here.
class Journal {
 public:
  static constexpr std::size_t kCapacity = std::size_t{1} << 20;

  enum Stage : unsigned {
    offered,  ///< The command may become its reader.
    taken,    ///< It has.
    kept,     ///< The writer's own process reads it.
    closing,  ///< The writer has written its last record.
    closed,   ///< The reports are complete, and `summary` is set.
  };

  struct Shared {
    std::atomic<unsigned> stage;
    /// Changes when the reader has much to do.
    std::atomic<unsigned> doorbell;
    alignas(kCacheLine) std::atomic<std::uint64_t> written;
    alignas(kCacheLine) std::atomic<std::uint64_t> read;
    Request request;
    Counters counters;
    FixedText<std::size_t{256} << 10> summary;
    std::array<char, kCapacity> ring;
  };

  /// `descriptor` is an empty file to put it in, or negative. Null if there is no memory.
  static std::unique_ptr<Journal> create(int descriptor);
  /// Null if the file is no journal.
  static std::unique_ptr<Journal> attach(int descriptor);

  explicit Journal(Shared& mapped) : shared(mapped) {}
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  std::size_t unread() const;
  /// The pieces must fit in what is not unread. The reader sees all of them or none.
  void write(std::initializer_list<std::string_view> pieces);
  /// Returns how many bytes it read.
  std::size_t read(std::span<char> into);

  void ring_doorbell();
  void set_stage(Stage stage);
  /// False if it is no longer offered.
  bool settle_offer(Stage stage);

  Shared& shared;
};

template <typename Plain>
std::string_view bytes_of(const Plain& value) {
  static_assert(std::is_trivially_copyable_v<Plain>);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace clpulse::report
