// Programs for the layer's tests to run: layer_subject NAME [NUMBER...]. Each returns, or fails as
// a scenario does.
#pragma once

#include <CL/cl_icd.h>

#include <string>
#include <vector>

#include "doctor/scenarios.hpp"
#include "layer/strict_driver.hpp"

namespace clpulse::doctor {

inline std::vector<std::size_t> numbers;

Bodies process_subjects();
Bodies model_subjects();
Bodies released_queue_subjects();
Bodies thread_subjects();
Bodies wait_subjects();
Bodies destructor_subjects();
Bodies faulty_subjects();
Bodies beignet_subjects();
Bodies gpu_subjects();
Bodies stack_gap_subjects();
Bodies stress_subjects();

/// The /proc folders of this process's threads whose name is `name`.
std::vector<std::string> threads_named(const std::string& name);
/// A number from a /proc status file, such as "VmRSS".
long status_field(const std::string& folder, const std::string& field);
/// Polls until the condition holds, or fails.
void eventually(const std::function<bool()>& condition, const std::string& otherwise);

/// Fails if the platform lacks it.
void* extension(const Rig& rig, const char* name);
test::StrictLog& strict_log(const Rig& rig);

/// The driver's own functions for an object, beneath every layer.
template <typename Object>
const cl_icd_dispatch& driver_of(Object object) {
  return **reinterpret_cast<const cl_icd_dispatch* const*>(object);
}

}  // namespace clpulse::doctor
