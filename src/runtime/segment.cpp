#include "runtime/segment.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <system_error>

#include "clpulse/error.hpp"

namespace clpulse::runtime {
namespace {

constexpr std::size_t kLifeSize = 1;

void* attach(int id) {
  void* address = shmat(id, nullptr, 0);
  return reinterpret_cast<std::intptr_t>(address) == -1 ? nullptr : address;
}

}  // namespace

Segment::Segment(std::size_t size) : id_(shmget(IPC_PRIVATE, size, IPC_CREAT | 0600)) {
  if (id_ >= 0) address_ = attach(id_);
  const int error = errno;
  if (id_ >= 0) shmctl(id_, IPC_RMID, nullptr);
  if (address_ != nullptr) return;
  throw Error(CL_OUT_OF_HOST_MEMORY, "could not get shared memory for an interprocess event: " +
                                         std::generic_category().message(error) +
                                         "; use fewer such events, or raise kernel.shmmni");
}

Segment::Segment(int id, std::size_t size) : id_(id) {
  shmid_ds about{};
  const bool found = shmctl(id, IPC_STAT, &about) == 0;
  // The kernel would let root in.
  if (found ? about.shm_perm.cuid != geteuid() : errno == EACCES) {
    throw HandleError(CL_INVALID_VALUE,
                      "the interprocess event belongs to another user; run both processes as one");
  }
  if (found && about.shm_segsz == size) address_ = attach(id);
  if (address_ == nullptr) refuse_stale_handle();
}

Segment::~Segment() { shmdt(address_); }

void refuse_stale_handle() {
  throw HandleError(CL_INVALID_EVENT,
                    "the interprocess handle is stale, or from another machine or IPC namespace; "
                    "keep the event alive until the other process has opened it");
}

int sign_of_life() {
  static std::atomic<const Segment*> life = nullptr;
  static std::atomic<const Segment*> parents_life = nullptr;  // Only so that leak checkers see it.
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { parents_life = life.exchange(nullptr); });
  const Segment* known = life;
  if (known == nullptr) {
    auto made = std::make_unique<Segment>(kLifeSize);
    madvise(made->address(), kLifeSize, MADV_DONTFORK);  // A child must not keep it alive.
    if (life.compare_exchange_strong(known, made.get())) known = made.release();
  }
  return known->id() + 1;
}

bool is_alive(int sign) {
  shmid_ds about{};
  return shmctl(sign - 1, IPC_STAT, &about) == 0 && about.shm_segsz == kLifeSize;
}

}  // namespace clpulse::runtime
