// race, host-memory and mapping. Names that begin with "ok-" are of correct programs.

#include <sys/mman.h>

#include <array>
#include <thread>

#include "check/subject.hpp"

namespace clpulse::doctor {
namespace {

// ThreadSanitizer would find the race first, and end the program.
__attribute__((no_sanitize("thread"))) void write_unseen_by_sanitizer(cl_uint& word) { word = 8; }

using namespace std::chrono_literals;
using Triple = std::array<std::size_t, 3>;

constexpr std::size_t kHalf = kCount / 2;

cl_command_queue out_of_order(Bench& b) {
  return b.rig.queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
}

// Eight columns of a grid that is 32 words wide.
void write_columns(Bench& b, cl_command_queue queue, std::size_t first) {
  const Triple origin{4 * first, 0, 0};
  const Triple none{};
  const Triple region{32, 32, 1};
  ok(clEnqueueWriteBufferRect(queue, b.x, CL_FALSE, origin.data(), none.data(), region.data(), 128,
                              0, 0, 0, b.host.data(), 0, nullptr, nullptr),
     "clEnqueueWriteBufferRect");
}

void fill_two_tiles(Bench& b, std::size_t second_at) {
  const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT8};
  const cl_image_desc shape{
      .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 16, .image_height = 16};
  cl_mem image = clCreateImage(b.rig.context, 0, &format, &shape, nullptr, nullptr);
  for (const auto& [queue, x] : {std::pair(b.one, std::size_t{0}), std::pair(b.two, second_at)}) {
    ok(clEnqueueFillImage(queue, image, b.host.data(), Triple{x, 0, 0}.data(),
                          Triple{8, 16, 1}.data(), 0, nullptr, nullptr),
       "clEnqueueFillImage");
  }
  b.finish();
  clReleaseMemObject(image);
}

void* map_for(Bench& b, cl_map_flags flags, std::size_t count = kCount) {
  return clEnqueueMapBuffer(b.one, b.x, CL_TRUE, flags, 0, 4 * count, 0, nullptr, nullptr, nullptr);
}

cl_event unmap_on_one(Bench& b, void* mapped) {
  cl_event* event = b.kept();
  ok(clEnqueueUnmapMemObject(b.one, b.x, mapped, 0, nullptr, event), "clEnqueueUnmapMemObject");
  ok(clFlush(b.one), "clFlush");
  return *event;
}

void* bumped_svm(Bench& b, cl_command_queue queue) {
  void* data = clSVMAlloc(b.rig.context, CL_MEM_READ_WRITE, kBytes, 0);
  cl_kernel kernel = b.kernel("bump");
  ok(clSetKernelArgSVMPointer(kernel, 0, data), "clSetKernelArgSVMPointer");
  b.launch(queue, kernel, 0, kCount);
  return data;
}

}  // namespace

Programs racy_programs() {
  return {
      {"upload-kernel", [](Bench& b) { b.upload(b.one, b.x), b.add(b.two, b.x, b.y); }},
      {"upload-download", [](Bench& b) { b.upload(b.one, b.x), b.download(b.two, b.x, {}, 3, 2); }},
      {"kernel-download",
       [](Bench& b) {
         for (int round = 0; round < 5; ++round) {
           b.add(b.one, b.x, b.y);
           std::this_thread::sleep_for(10ms);  // It does no damage.
           b.download(b.two, b.y);
           b.finish();
         }
       }},
      {"kernel-kernel", [](Bench& b) { b.run(b.one, "number", b.x), b.add(b.two, b.x, b.y); }},
      {"same-part",
       [](Bench& b) {
         b.run(b.one, "bump", b.x, {}, 0, 20), b.run(b.two, "bump", b.x, {}, 19, 20);
       }},
      {"const-cast", [](Bench& b) { b.run(b.one, "cast", b.x), b.download(b.two, b.x, {}, 5, 1); }},
      {"same-values",
       [](Bench& b) {
         wait_for(b.add(b.one, b.x, b.y));
         b.add(b.one, b.x, b.y), b.download(b.two, b.y, {}, 5, 1);
       }},
      {"late-in-a-run",
       [](Bench& b) {
         for (int round = 0; round < 300; ++round) b.run(b.one, "bump", b.x);
         b.download(b.two, b.x);
       }},
      {"next-upload",
       [](Bench& b) { b.add(b.two, b.x, b.y, {b.upload(b.one, b.x)}), b.upload(b.one, b.x); }},
      {"wrong-event",
       [](Bench& b) {
         cl_event first = b.upload(b.one, b.x);
         b.add(b.one, b.x, b.y), b.download(b.two, b.y, {first});
       }},
      {"marker-for-barrier",
       [](Bench& b) {
         cl_command_queue queue = out_of_order(b);
         b.upload(queue, b.x), b.marker(queue), b.download(queue, b.x);
       }},
      {"sub-buffers",
       [](Bench& b) {
         b.upload(b.one, b.part_of(b.x, 0, kHalf + 1), {}, 0, kHalf + 1);
         b.upload(b.two, b.part_of(b.x, kHalf, kHalf), {}, 0, kHalf);
       }},
      {"rectangles", [](Bench& b) { write_columns(b, b.one, 0), write_columns(b, b.two, 7); }},
      {"images", [](Bench& b) { fill_two_tiles(b, 7); }},
      {"one-destination", [](Bench& b) { b.download(b.one, b.x), b.download(b.two, b.y); }},
      {"user-event-too-soon",
       [](Bench& b) {
         cl_event gate = b.user_event();
         b.download(b.two, b.x, {gate}), b.upload(b.one, b.x);
         clSetUserEventStatus(gate, CL_COMPLETE);
       }},
      {"svm",
       [](Bench& b) {
         void* data = bumped_svm(b, b.one);
         ok(clEnqueueSVMMemcpy(b.two, CL_TRUE, b.results.data(), data, 16, 0, nullptr, nullptr),
            "clEnqueueSVMMemcpy");
         b.finish(), clSVMFree(b.rig.context, data);
       }},
      {"svm-freed", [](Bench& b) { clSVMFree(b.rig.context, bumped_svm(b, b.one)); }},
      {"source-changed",
       [](Bench& b) {
         b.upload(b.one, b.x);
         std::this_thread::sleep_for(100ms);
         write_unseen_by_sanitizer(b.host[700]);
       }},
      {"kernel-while-mapped",
       [](Bench& b) {
         void* mapped = map_for(b, CL_MAP_WRITE);
         b.add(b.one, b.x, b.y), unmap_on_one(b, mapped);
       }},
      {"written-while-mapped",
       [](Bench& b) {
         void* mapped = map_for(b, CL_MAP_READ, 4);
         b.run(b.one, "bump", b.x), unmap_on_one(b, mapped);
       }},
      {"unmap-not-awaited",
       [](Bench& b) { unmap_on_one(b, map_for(b, CL_MAP_WRITE)), b.add(b.two, b.x, b.y); }},
  };
}

Programs correct_programs() {
  return {
      {"ok-pipeline",
       [](Bench& b) { b.download(b.one, b.y, {b.add(b.two, b.x, b.y, {b.upload(b.one, b.x)})}); }},
      {"ok-shared-input",
       [](Bench& b) {
         b.add(b.one, b.x, b.y), b.add(b.two, b.x, b.z), b.download(b.rig.queue(), b.x);
       }},
      {"ok-in-place-and-then-shared",
       [](Bench& b) {
         wait_for(b.add(b.one, b.x, b.x));
         b.add(b.one, b.x, b.y), b.add(b.two, b.x, b.z);
       }},
      {"ok-halves",
       [](Bench& b) {
         wait_for(b.run(b.one, "bump", b.x));
         for (int round = 0; round < 100; ++round) {
           b.upload(b.one, b.x, {}, 0, kHalf), b.upload(b.two, b.x, {}, kHalf, kHalf);
           b.run(b.one, "bump", b.x, {}, 0, kHalf), b.run(b.two, "bump", b.x, {}, kHalf, kHalf);
           b.download(b.one, b.x, {}, 0, kHalf), b.download(b.two, b.x, {}, kHalf, kHalf);
         }
       }},
      {"ok-interleaved", [](Bench& b) { b.run(b.one, "even", b.x), b.run(b.two, "odd", b.x); }},
      {"ok-fields", [](Bench& b) { b.run(b.one, "red", b.x), b.run(b.two, "green", b.x); }},
      {"ok-host-memory-gone",
       [](Bench& b) {
         void* host =
             mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
         cl_mem whole = clCreateBuffer(b.rig.context, CL_MEM_USE_HOST_PTR, kBytes, host, nullptr);
         cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                         std::array<std::size_t, 2>{0, kBytes}.data(), nullptr);
         b.run(b.one, "bump", part), b.finish();
         mprotect(host, kBytes, PROT_NONE);
         clReleaseMemObject(part), clReleaseMemObject(whole);
       }},
      {"ok-border",
       [](Bench& b) {
         b.run(b.one, "bump", b.x, {}, 2, kCount - 2), b.add(b.two, b.x, b.y, {}, 0, 2);
       }},
      {"ok-atomics", [](Bench& b) { b.run(b.one, "count", b.x), b.run(b.two, "count", b.x); }},
      {"ok-sub-buffers",
       [](Bench& b) {
         b.run(b.one, "bump", b.part_of(b.x, 0, kHalf), {}, 0, kHalf);
         b.run(b.two, "bump", b.part_of(b.x, kHalf, kHalf), {}, 0, kHalf);
       }},
      {"ok-rectangles", [](Bench& b) { write_columns(b, b.one, 0), write_columns(b, b.two, 8); }},
      {"ok-images", [](Bench& b) { fill_two_tiles(b, 8); }},
      {"ok-third-queue",
       [](Bench& b) { b.download(b.two, b.x, {b.marker(b.rig.queue(), {b.upload(b.one, b.x)})}); }},
      {"ok-barrier",
       [](Bench& b) {
         cl_command_queue queue = out_of_order(b);
         b.upload(queue, b.x), b.upload(queue, b.y);
         ok(clEnqueueBarrierWithWaitList(queue, 0, nullptr, nullptr),
            "clEnqueueBarrierWithWaitList");
         b.add(queue, b.x, b.y);
       }},
      {"ok-thread",
       [](Bench& b) {
         std::thread(wait_for, b.upload(b.one, b.x)).join();
         b.download(b.two, b.x);
       }},
      {"ok-callback",
       [](Bench& b) {
         Log log;
         on_complete(b.upload(b.one, b.x), log.status());
         log.await(1, "no callback");
         b.host[0] = 1, b.download(b.two, b.x);
       }},
      {"ok-poll",
       [](Bench& b) {
         for (cl_event event = b.upload(b.one, b.x); status_of(event) != CL_COMPLETE;)
           std::this_thread::yield();
         b.host[0] = 1, b.download(b.two, b.x);
       }},
      {"ok-user-event",
       [](Bench& b) {
         cl_event gate = b.user_event();
         b.upload(b.two, b.x, {gate});
         wait_for(b.run(b.one, "bump", b.x));
         b.host[0] = 1;  // The upload cannot have started.
         clSetUserEventStatus(gate, CL_COMPLETE);
       }},
      {"ok-reused-handles",
       [](Bench& b) {
         for (int round = 0; round < 20; ++round) {
           cl_mem brief = clCreateBuffer(b.rig.context, 0, kBytes, nullptr, nullptr);
           cl_command_queue queue = round % 2 == 0 ? b.one : b.two;
           b.upload(queue, brief), clReleaseMemObject(brief);
           void* data = bumped_svm(b, queue);
           ok(clEnqueueSVMFree(queue, 1, &data, nullptr, nullptr, 0, nullptr, nullptr),
              "clEnqueueSVMFree");
           std::this_thread::sleep_for(2ms);
         }
       }},
      {"ok-through-the-host",
       [](Bench& b) {
         b.run(b.one, "number", b.y);
         for (int round = 0; round < 3; ++round) {
           b.upload(b.one, b.x);
           ok(clEnqueueReadBuffer(b.one, b.y, CL_FALSE, 0, kBytes, b.host.data(), 0, nullptr,
                                  nullptr),
              "clEnqueueReadBuffer");
           b.run(b.one, "bump", b.y);
         }
       }},
      {"ok-maps",
       [](Bench& b) {
         void* mapped = map_for(b, CL_MAP_READ);
         b.add(b.two, b.x, b.y), b.finish(), unmap_on_one(b, mapped);
         mapped = map_for(b, CL_MAP_WRITE);
         ok(clEnqueueWriteBuffer(b.one, b.z, CL_FALSE, 0, kBytes, mapped, 0, nullptr, nullptr),
            "clEnqueueWriteBuffer");
         b.run(b.two, "bump", b.x, {unmap_on_one(b, mapped)});
       }},
      {"ok-kernel-waits-for-host",
       [](Bench& b) {
         alignas(128) static std::atomic<cl_uint> flag = 0;
         cl_mem shared =
             clCreateBuffer(b.rig.context, CL_MEM_USE_HOST_PTR, sizeof flag, &flag, nullptr);
         b.run(b.one, "spin", shared, {}, 0, 1), b.run(b.one, "spin", shared, {}, 0, 1);
         flag = 1;
         b.finish(), clReleaseMemObject(shared);
       }},
  };
}

}  // namespace clpulse::doctor
