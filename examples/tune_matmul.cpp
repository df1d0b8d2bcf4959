// Tunes a tiled matrix product, verifies it, and prints the speed-up over the default tiling.
// Run it again, and it benchmarks nothing.

#include <CL/opencl.hpp>
#include <clpulse/clpulse.hpp>

#include <algorithm>
#include <cstdio>
#include <vector>

namespace {

// A work-group computes a TILE x TILE block of c, and each work-item WIDTH neighbours in a row.
constexpr const char* source = R"(
kernel void matmul(global const float* a, global const float* b, global float* c, int n) {
  local float a_tile[TILE][TILE], b_tile[TILE][TILE];
  const int x = get_local_id(0) * WIDTH, y = get_local_id(1);
  const int column = get_global_id(0) * WIDTH, row = get_global_id(1);
  float sums[WIDTH] = {0};
  for (int start = 0; start < n; start += TILE) {
    for (int i = 0; i < WIDTH; ++i) {
      a_tile[y][x + i] = a[row * n + start + x + i];
      b_tile[y][x + i] = b[(start + y) * n + column + i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < TILE; ++k)
      for (int i = 0; i < WIDTH; ++i) sums[i] += a_tile[y][k] * b_tile[k][x + i];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  for (int i = 0; i < WIDTH; ++i) c[row * n + column + i] = sums[i];
})";

constexpr std::size_t n = 256;
constexpr const char* textbook_default = "TILE=16 WIDTH=1";

// Small whole numbers, so that every order of summation gives the same product.
std::vector<float> matrix(std::size_t period) {
  std::vector<float> values(n * n);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % period);
  return values;
}

std::vector<float> product(const std::vector<float>& a, const std::vector<float>& b) {
  std::vector<float> c(n * n);
  for (std::size_t row = 0; row < n; ++row) {
    for (std::size_t k = 0; k < n; ++k) {
      for (std::size_t i = 0; i < n; ++i) c[row * n + i] += a[row * n + k] * b[k * n + i];
    }
  }
  return c;
}

}  // namespace

int main() try {
  const cl::Context context(CL_DEVICE_TYPE_DEFAULT);
  const cl::CommandQueue queue(context);
  const std::vector<float> a = matrix(7);
  const std::vector<float> b = matrix(11);
  const std::vector<float> expected = product(a, b);
  std::vector<float> c(n * n);
  const cl::Buffer a_buffer(queue, a.begin(), a.end(), true);
  const cl::Buffer b_buffer(queue, b.begin(), b.end(), true);
  const cl::Buffer c_buffer(queue, c.begin(), c.end(), false);

  clpulse::Space space;
  space.define("TILE", {16, 32}).define("WIDTH", {1, 4, 16});
  space.require([](const clpulse::Configuration& choice) {
    return choice["TILE"] * choice["TILE"] / choice["WIDTH"] <= 256;
  });
  const clpulse::TunableKernel matmul(source, "matmul", space);

  const auto setup = [&](cl_kernel built, const clpulse::Configuration& choice) {
    cl::Kernel kernel(built, true);
    kernel.setArg(0, a_buffer);
    kernel.setArg(1, b_buffer);
    kernel.setArg(2, c_buffer);
    kernel.setArg(3, cl_int{n});
    return clpulse::Launch{.global = {n / choice["WIDTH"], n},
                           .local = {choice["TILE"] / choice["WIDTH"], choice["TILE"]}};
  };
  const clpulse::Tuner tuner(queue.getInfo<CL_QUEUE_DEVICE>(),
                             {.progress = clpulse::progress_bar()});
  const clpulse::Tuning tuning =
      tuner.run(queue, matmul, {n}, setup, clpulse::Outputs().expect(c_buffer, expected));

  cl::copy(queue, c_buffer, c.begin(), c.end());
  std::printf("%sbenchmarked %zu configurations\nthe product is %s\n", tuning.table().c_str(),
              tuning.benchmarked(), c == expected ? "right" : "WRONG");
  const auto usual = std::ranges::find(tuning.trials(), textbook_default, &clpulse::Trial::name);
  if (usual != tuning.trials().end()) {
    std::printf("speed-up over the default (%s): %.2f\n", textbook_default,
                usual->time_ms.value_or(0) / tuning.winner().time_ms.value_or(1));
  }
  return c == expected ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
