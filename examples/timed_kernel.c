/* The C interface: a cached build, a kernel timed with events, and a download with a time-out. */

#include <clpulse/clpulse.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 1 << 16 };

static void check(cl_int code) {
  if (code == CL_SUCCESS) return;
  fprintf(stderr, "%s\n%s\n", clpulse_error_name(code), clpulse_last_error());
  exit(1);
}

int main(void) {
  static cl_uint squares[COUNT];
  const char* source =
      "kernel void square(global uint* x) { uint i = get_global_id(0); x[i] = i * i; }";
  const size_t count = COUNT;

  /* A program that has a queue of its own calls clpulse_queue_adopt. */
  clpulse_queue queue;
  cl_command_queue commands;
  cl_context context;
  check(clpulse_queue_default(&queue));
  check(clpulse_queue_get(queue, &commands, &context, NULL));

  clpulse_program program;
  clpulse_program_info built = {.size = sizeof built};
  check(clpulse_program_build(context, source, NULL, &program));
  check(clpulse_program_get(program, &built));
  cl_int error;
  cl_kernel kernel = clCreateKernel(built.program, "square", &error);
  check(error);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof squares, NULL, &error);
  check(error);
  check(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));

  clpulse_event start, end;
  check(clpulse_event_create(CLPULSE_EVENT_TIMING, &start));
  check(clpulse_event_create(CLPULSE_EVENT_TIMING, &end));
  check(clpulse_event_record(start, queue));
  check(clEnqueueNDRangeKernel(commands, kernel, 1, NULL, &count, NULL, 0, NULL, NULL));
  check(clpulse_event_record(end, queue));

  cl_event reading;
  clpulse_command download;
  cl_bool complete = CL_FALSE;
  check(clEnqueueReadBuffer(commands, buffer, CL_FALSE, 0, sizeof squares, squares, 0, NULL,
                            &reading));
  check(clpulse_command_adopt(reading, &download));
  for (;;) {
    check(clpulse_command_wait(download, 1.0, &complete));
    if (complete) break;
    puts("still running");
  }

  double ms;
  check(clpulse_event_elapsed_time(start, end, &ms));
  printf("the program was %s, the kernel took %.3f ms, and 12 squared is %u\n",
         built.cache_hit ? "cached" : "compiled", ms, squares[12]);

  clpulse_command_release(download);
  clpulse_event_release(start);
  clpulse_event_release(end);
  clReleaseEvent(reading);
  clReleaseMemObject(buffer);
  clReleaseKernel(kernel);
  clpulse_program_release(program);
  clpulse_queue_release(queue);
  return squares[12] == 144 ? 0 : 1;
}
