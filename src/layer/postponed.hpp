// Work that must follow the callbacks that are due, and cannot wait for them where it arises. It
// runs in order, on a thread that ends with it. Every function may be called from any thread.
#pragma once

namespace clpulse::layer {

/// `gave_up` says that the callbacks did not return in time.
using PostponedWork = void (*)(void* data, bool gave_up);

/// Call before there can be any such work. Throws std::bad_alloc.
void prepare_to_postpone();
/// False if there is no memory or thread for it.
bool postpone(PostponedWork work, void* data) noexcept;
bool nothing_postponed();

}  // namespace clpulse::layer
