#include "tune/outputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "os/message.hpp"
#include "runtime/check.hpp"
#include "runtime/info.hpp"

namespace clpulse {
namespace {

using runtime::check;
using runtime::info;

constexpr std::array<std::size_t, 3> image_origin{};

void retain_in(tune::OutputsData& outputs, cl_mem memory) {
  if (std::ranges::any_of(outputs.changed, [&](auto& other) { return other.get() == memory; })) {
    return;
  }
  check(clRetainMemObject(memory), "retain an output; check that it is a valid buffer or image");
  outputs.changed.emplace_back(memory, runtime::Release{});
}

bool is_image(cl_mem memory) {
  return info<cl_mem_object_type>(clGetMemObjectInfo, memory, CL_MEM_TYPE) != CL_MEM_OBJECT_BUFFER;
}

std::vector<std::size_t> region_of(cl_mem image) {
  const auto size = [&](cl_image_info name) {
    return std::max<std::size_t>(info<std::size_t>(clGetImageInfo, image, name), 1);
  };
  std::vector region{size(CL_IMAGE_WIDTH), size(CL_IMAGE_HEIGHT), size(CL_IMAGE_DEPTH)};
  const auto type = info<cl_mem_object_type>(clGetMemObjectInfo, image, CL_MEM_TYPE);
  if (type == CL_MEM_OBJECT_IMAGE1D_ARRAY) region[1] = size(CL_IMAGE_ARRAY_SIZE);
  if (type == CL_MEM_OBJECT_IMAGE2D_ARRAY) region[2] = size(CL_IMAGE_ARRAY_SIZE);
  return region;
}

runtime::Owned<cl_mem> spare_buffer(cl_command_queue queue, std::size_t bytes) {
  const auto context = info<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
  cl_int code = CL_SUCCESS;
  runtime::Owned<cl_mem> buffer(clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, nullptr, &code));
  check(code, "make room on the device for a copy of an output");
  return buffer;
}

runtime::Owned<cl_mem> copy_of(cl_command_queue queue, cl_mem buffer, std::size_t bytes) {
  auto copy = spare_buffer(queue, bytes);
  check(clEnqueueCopyBuffer(queue, buffer, copy.get(), 0, 0, bytes, 0, nullptr, nullptr),
        "copy an output; check that it belongs to the queue's context");
  return copy;
}

std::vector<std::byte> read_start(cl_command_queue queue, cl_mem buffer, std::size_t bytes) {
  runtime::Owned<cl_mem> readable;
  const auto flags = info<cl_mem_flags>(clGetMemObjectInfo, buffer, CL_MEM_FLAGS);
  if ((flags & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY)) != 0) {
    readable = copy_of(queue, buffer, bytes);
    buffer = readable.get();
  }
  std::vector<std::byte> contents(bytes);
  check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, contents.data(), 0, nullptr, nullptr),
        "read an output");
  return contents;
}

template <typename Number>
std::string first_wrong_number(const tune::Reference& reference, const std::byte* found) {
  const auto [relative, absolute] = reference.tolerance;
  for (std::size_t i = 0; i < reference.bytes.size() / sizeof(Number); ++i) {
    Number actual{};
    Number expected{};
    std::memcpy(&actual, found + i * sizeof(Number), sizeof(Number));
    std::memcpy(&expected, reference.bytes.data() + i * sizeof(Number), sizeof(Number));
    const bool right = std::isfinite(expected)
                           ? std::abs(actual - expected) <= absolute + relative * std::abs(expected)
                           : actual == expected || (std::isnan(actual) && std::isnan(expected));
    if (!right) return fmt::format("element {} is {} and should be {}", i, actual, expected);
  }
  return "";
}

std::string first_wrong(const tune::Reference& reference, const std::vector<std::byte>& found) {
  if (reference.floating) {
    return reference.width == sizeof(float) ? first_wrong_number<float>(reference, found.data())
                                            : first_wrong_number<double>(reference, found.data());
  }
  const std::size_t same = std::ranges::mismatch(found, reference.bytes).in1 - found.begin();
  if (same == found.size()) return "";
  return fmt::format("element {} differs from the reference", same / reference.width);
}

}  // namespace

Outputs::Outputs() : Outputs(std::initializer_list<Ref<cl_mem>>{}) {}

Outputs::Outputs(std::initializer_list<Ref<cl_mem>> changed) {
  auto data = std::make_shared<tune::OutputsData>();
  for (const Ref<cl_mem>& memory : changed) retain_in(*data, memory.get());
  data_ = std::move(data);
}

Outputs& Outputs::add(Ref<cl_mem> changed) {
  auto data = std::make_shared<tune::OutputsData>(*data_);
  retain_in(*data, changed.get());
  data_ = std::move(data);
  return *this;
}

Outputs& Outputs::expect(Ref<cl_mem> buffer, std::span<const std::byte> reference,
                         std::size_t width, bool floating, Tolerance tolerance) {
  if (is_image(buffer.get())) {
    throw Error(CL_INVALID_MEM_OBJECT,
                "expect() takes a buffer; for an image use add() and check()");
  }
  const auto size = info<std::size_t>(clGetMemObjectInfo, buffer.get(), CL_MEM_SIZE);
  if (reference.empty() || reference.size() > size) {
    throw Error(CL_INVALID_VALUE,
                fmt::format("the reference has {} bytes, and must have from 1 to the buffer's {}",
                            reference.size(), size));
  }
  for (const double part : {tolerance.relative, tolerance.absolute}) {
    if (std::isfinite(part) && part >= 0) continue;
    throw Error(CL_INVALID_VALUE, fmt::format("a tolerance must be 0 or more, not {}", part));
  }
  auto data = std::make_shared<tune::OutputsData>(*data_);
  retain_in(*data, buffer.get());
  data->references.push_back({buffer.get(), reference, width, floating, tolerance});
  data->checks += floating
                      ? fmt::format("within {:a} {:a};", tolerance.relative, tolerance.absolute)
                      : "exact;";
  data_ = std::move(data);
  return *this;
}

Outputs& Outputs::check(std::function<bool(cl_command_queue)> is_right) {
  if (!is_right) throw Error(CL_INVALID_VALUE, "the check is an empty function");
  auto data = std::make_shared<tune::OutputsData>(*data_);
  data->functions.push_back(std::move(is_right));
  data->checks += "function;";
  data_ = std::move(data);
  return *this;
}

namespace tune {

std::string find_mismatch(cl_command_queue queue, const OutputsData& outputs) {
  for (std::size_t i = 0; i < outputs.references.size(); ++i) {
    const Reference& reference = outputs.references[i];
    std::string wrong =
        first_wrong(reference, read_start(queue, reference.buffer, reference.bytes.size()));
    if (wrong.empty()) continue;
    return outputs.references.size() > 1 ? fmt::format("{} (reference {})", wrong, i + 1) : wrong;
  }
  return "";
}

Snapshot::Snapshot(cl_command_queue queue, const OutputsData& outputs) : queue_(queue) {
  for (const auto& memory : outputs.changed) {
    Copy& copy = copies_.emplace_back(Copy{memory.get()});
    if (is_image(copy.original)) {
      copy.region = region_of(copy.original);
      copy.bytes = info<std::size_t>(clGetImageInfo, copy.original, CL_IMAGE_ELEMENT_SIZE);
      for (const std::size_t size : copy.region) copy.bytes *= size;
      copy.buffer = spare_buffer(queue, copy.bytes);
      check(clEnqueueCopyImageToBuffer(queue, copy.original, copy.buffer.get(), image_origin.data(),
                                       copy.region.data(), 0, 0, nullptr, nullptr),
            "copy an output image; check that it belongs to the queue's context");
    } else {
      copy.bytes = info<std::size_t>(clGetMemObjectInfo, copy.original, CL_MEM_SIZE);
      copy.buffer = copy_of(queue, copy.original, copy.bytes);
    }
  }
  check(clFinish(queue), "copy the outputs");
}

Snapshot::~Snapshot() {
  try {
    restore();
  } catch (const std::exception& error) {
    say(error.what());
  }
}

void Snapshot::restore() const {
  constexpr std::string_view restoring =
      "restore an output after a trial, so its contents are undefined";
  for (const auto& [original, buffer, bytes, region] : copies_) {
    check(
        region.empty()
            ? clEnqueueCopyBuffer(queue_, buffer.get(), original, 0, 0, bytes, 0, nullptr, nullptr)
            : clEnqueueCopyBufferToImage(queue_, buffer.get(), original, 0, image_origin.data(),
                                         region.data(), 0, nullptr, nullptr),
        restoring);
  }
  check(clFinish(queue_), restoring);
}

}  // namespace tune
}  // namespace clpulse
