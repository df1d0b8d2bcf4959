// Memory that another process can share, and the passing of descriptors to such a process. Any
// thread may call these.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace clpulse::os {

/// A descriptor for that many zero bytes. Negative if there is none to be had.
int make_memory_file(const char* name, std::size_t size);
/// Maps a file of exactly that size, or private memory if `descriptor` is negative. Null if it
/// fails.
void* map_memory(int descriptor, std::size_t size);
void unmap_memory(void* memory, std::size_t size);

/// Makes a socket at that path, which takes descriptors. Negative if it cannot.
int open_mailbox(const std::string& path);
/// False if this user has no such mailbox. It blocks for a second at most.
bool send_descriptors(const std::string& mailbox, std::span<const int> descriptors);

struct Delivery {
  int sender = 0;  ///< Zero if it is another user's process, or cannot be seen from here.
  std::vector<int> descriptors;
};
/// Nothing if none is waiting.
std::optional<Delivery> receive_descriptors(int mailbox);

}  // namespace clpulse::os
