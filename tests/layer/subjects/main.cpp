#include <filesystem>
#include <fstream>
#include <thread>

#include "layer/subjects/subjects.hpp"

namespace clpulse::doctor {

std::vector<std::string> threads_named(const std::string& name) {
  std::vector<std::string> folders;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string its_name;
    std::getline(std::ifstream(thread.path() / "comm"), its_name);
    if (its_name == name) folders.push_back(thread.path());
  }
  return folders;
}

long status_field(const std::string& folder, const std::string& field) {
  std::ifstream status(folder + "/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field + ":")) return std::stol(line.substr(field.size() + 1));
  }
  return -1;
}

void eventually(const std::function<bool()>& condition, const std::string& otherwise) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    expect(std::chrono::steady_clock::now() < deadline, otherwise);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void* extension(const Rig& rig, const char* name) {
  void* address = clGetExtensionFunctionAddressForPlatform(
      info_of<cl_platform_id>(clGetDeviceInfo, rig.device, CL_DEVICE_PLATFORM), name);
  expect(address != nullptr, std::string("there is no ") + name);
  return address;
}

test::StrictLog& strict_log(const Rig& rig) {
  return *static_cast<test::StrictLog*>(extension(rig, test::kStrictLogName));
}

}  // namespace clpulse::doctor

// Catches nothing, so that a subject can show what becomes of an exception.
int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  using namespace clpulse::doctor;
  static Bodies bodies;
  for (auto group : {process_subjects, model_subjects, released_queue_subjects, thread_subjects,
                     wait_subjects, destructor_subjects, faulty_subjects, beignet_subjects,
                     gpu_subjects, stack_gap_subjects, stress_subjects})
    bodies.merge(group());
  for (int i = 2; i < argc; ++i) numbers.push_back(std::stoul(argv[i]));
  Rig rig(all_devices().at(0));
  bodies.at(argc > 1 ? argv[1] : "")(rig);
  return 0;
}
