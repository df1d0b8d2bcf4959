#define _POSIX_C_SOURCE 200809L

#include <clpulse/clpulse.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect((condition), #condition, __LINE__)
#define OK(call) EXPECT((call) == CL_SUCCESS)

static cl_command_queue raw_queue;
static cl_context context;
static cl_device_id device;
static clpulse_queue queue;
static cl_mem buffer;
static const char* const source =
    "kernel void add(global int* x, int n) { x[get_global_id(0)] += n * STEP; }";

static void expect(int holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s\nthe last error: %s\n", line, text, clpulse_last_error());
  exit(1);
}

static int last_error_has(const char* part) { return strstr(clpulse_last_error(), part) != NULL; }

static int is_readable(int descriptor, int milliseconds) {
  struct pollfd watched = {descriptor, POLLIN, 0};
  return poll(&watched, 1, milliseconds) == 1;
}

static void count_completion(const clpulse_completion* completion, void* count) {
  *(int*)count += completion->status == CL_COMPLETE && completion->ended >= completion->started;
}

static void count_call(void* count) { ++*(int*)count; }

static void test_handles(void) {
  clpulse_event event = NULL;
  clpulse_queue adopted = queue;
  EXPECT(clpulse_version() == CLPULSE_VERSION);
  OK(clpulse_event_create(0, &event));
  EXPECT(clpulse_event_record(event, (clpulse_queue)event) == CL_INVALID_COMMAND_QUEUE);
  EXPECT(last_error_has("clpulse_event_record: the clpulse_queue is a clpulse_event"));
  EXPECT(clpulse_queue_adopt((cl_command_queue)queue, &adopted) == CL_INVALID_COMMAND_QUEUE);
  EXPECT(adopted == NULL);
  OK(clpulse_event_release(event));
  EXPECT(clpulse_event_release(event) == CL_INVALID_EVENT && last_error_has("released"));
  EXPECT(clpulse_event_create(8, &event) == CL_INVALID_VALUE);
  EXPECT(clpulse_event_create(CLPULSE_EVENT_TIMING | CLPULSE_EVENT_INTERPROCESS, &event) < 0);
  EXPECT(clpulse_last_error_kind() == CLPULSE_ERROR_INTERPROCESS_TIMING);
  EXPECT(strcmp(clpulse_error_name(CL_INVALID_EVENT), "CL_INVALID_EVENT") == 0);
}

static void test_structs_that_grow(void) {
  struct {
    clpulse_tune_options known;
    size_t newer;
  } options = {{0}, 0};
  clpulse_tuner tuner = NULL;
  EXPECT(clpulse_tuner_create(device, &options.known, &tuner) < 0 && last_error_has("sizeof"));
  options.known.size = sizeof options;
  OK(clpulse_tuner_create(device, &options.known, &tuner));
  OK(clpulse_tuner_release(tuner));
  options.newer = 1;
  EXPECT(clpulse_tuner_create(device, &options.known, &tuner) < 0 && last_error_has("newer"));
}

static void test_waits(void) {
  cl_event held = clCreateUserEvent(context, NULL);
  cl_event marker = NULL;
  clpulse_event start = NULL, end = NULL, snapshot = NULL;
  clpulse_command command = NULL;
  clpulse_completion times = {sizeof times};
  cl_bool complete = CL_TRUE;
  int callbacks = 0, host_calls = 0, descriptor = -1;
  size_t index = 0;
  double ms = -1;
  OK(clpulse_event_create(CLPULSE_EVENT_TIMING, &start));
  OK(clpulse_event_create(CLPULSE_EVENT_TIMING | CLPULSE_EVENT_BLOCKING, &end));
  OK(clpulse_event_record(start, queue));
  OK(clpulse_event_record(end, queue));
  OK(clpulse_event_snapshot(end, &snapshot));
  OK(clEnqueueMarkerWithWaitList(raw_queue, 1, &held, &marker));
  OK(clpulse_command_adopt(marker, &command));
  OK(clpulse_command_on_complete(command, count_completion, &callbacks));
  OK(clpulse_command_descriptor(command, &descriptor));
  OK(clpulse_queue_enqueue_host_function(queue, count_call, &host_calls));
  OK(clpulse_event_record(end, queue));

  EXPECT(clpulse_command_wait(command, 0.01, &complete) == CL_SUCCESS && !complete);
  EXPECT(clpulse_event_wait(end, 0.01, &complete) == CL_SUCCESS && !complete);
  EXPECT(clpulse_event_wait(snapshot, CLPULSE_FOREVER, &complete) == CL_SUCCESS && complete);
  EXPECT(clpulse_command_wait_any(&command, 1, 0, &index) == CL_SUCCESS && index == 1);
  EXPECT(clpulse_command_wait(command, -1, &complete) == CL_INVALID_VALUE);
  EXPECT(clpulse_event_record(snapshot, queue) == CL_INVALID_OPERATION);
  EXPECT(!is_readable(descriptor, 0));

  OK(clSetUserEventStatus(held, CL_COMPLETE));
  EXPECT(is_readable(descriptor, 60000));
  EXPECT(clpulse_command_wait_all(&command, 1, CLPULSE_FOREVER, &complete) == 0 && complete);
  EXPECT(callbacks == 1);
  OK(clpulse_queue_synchronize(queue));
  EXPECT(host_calls == 1);
  EXPECT(clpulse_event_elapsed_time(start, end, &ms) == CL_SUCCESS && ms > 0);
  EXPECT(clpulse_command_timestamps(command, &times) == CL_SUCCESS && times.ended > 0);
  OK(clpulse_command_release(command) | clpulse_event_release(start) | clpulse_event_release(end));
  OK(clpulse_event_release(snapshot) | clReleaseEvent(marker) | clReleaseEvent(held));
}

static void test_port(void) {
  cl_event failing = clCreateUserEvent(context, NULL);
  clpulse_command command = NULL;
  clpulse_port port = NULL;
  clpulse_completion completion = {sizeof completion};
  cl_bool found = CL_TRUE;
  uint64_t tag = 0;
  int descriptor = -1;
  OK(clpulse_port_create(&port));
  OK(clpulse_port_descriptor(port, &descriptor));
  OK(clpulse_command_adopt(failing, &command));
  OK(clpulse_port_watch_command(port, command, 7));
  EXPECT(clpulse_port_take(port, &tag, &completion, &found) == CL_SUCCESS && !found);
  OK(clSetUserEventStatus(failing, -42));
  EXPECT(is_readable(descriptor, 60000));
  EXPECT(clpulse_port_take(port, &tag, &completion, &found) == CL_SUCCESS && found);
  EXPECT(tag == 7 && completion.status == -42 && !is_readable(descriptor, 0));
  EXPECT(clpulse_command_wait(command, 0, &found) == -42);
  EXPECT(clpulse_last_error_kind() == CLPULSE_ERROR_COMMAND);
  OK(clpulse_port_release(port) | clpulse_command_release(command) | clReleaseEvent(failing));
}

static void test_profile(void) {
  const clpulse_build_options options = {sizeof options, "-DSTEP=1"};
  const clpulse_sizes global = {1, {2}};
  const cl_int three = 3;
  const clpulse_argument arguments[] = {{buffer}, {NULL, &three, sizeof three}};
  cl_int data[2] = {1, 2};
  clpulse_program program = NULL;
  clpulse_program_info info = {sizeof info};
  clpulse_profiler profiler = NULL;
  clpulse_profile profile = {sizeof profile}, decoded = {sizeof decoded};
  char message[CLPULSE_MOST_PROTOBUF_BYTES];
  size_t length = sizeof message;
  cl_kernel kernel = NULL;
  EXPECT(clpulse_program_build(context, source, NULL, &program) == CL_BUILD_PROGRAM_FAILURE);
  EXPECT(clpulse_last_error_kind() == CLPULSE_ERROR_BUILD && last_error_has("STEP"));
  OK(clpulse_program_build(context, source, &options, &program));
  OK(clpulse_program_get(program, &info));
  kernel = clCreateKernel(info.program, "add", NULL);
  OK(clpulse_profiler_create(queue, program, &profiler));
  OK(clpulse_profiler_upload(profiler, buffer, data, sizeof data, 0));
  OK(clpulse_profiler_launch(profiler, kernel, &global, NULL, arguments, 2));
  OK(clpulse_profiler_download(profiler, buffer, data, sizeof data, 0));
  OK(clpulse_profiler_run(profiler, &profile));
  EXPECT(data[0] == 4 && data[1] == 5 && profile.compute_time_ns > 0);
  EXPECT(clpulse_profiler_recall_or_run(profiler, &profile) == 0 && profile.profile_cache_hit);
  OK(clpulse_profile_to_protobuf(&profile, message, &length));
  OK(clpulse_profile_from_protobuf(message, length, &decoded));
  EXPECT(decoded.compute_time_ns == profile.compute_time_ns);
  OK(clpulse_profiler_release(profiler) | clpulse_program_release(program) |
     clReleaseKernel(kernel));
}

static cl_int below_four(const char* configuration, cl_bool* allowed, void* data) {
  int64_t step = 0;
  const cl_int error = clpulse_parameter_value(configuration, "STEP", &step);
  (void)data;
  *allowed = step < 4;
  return error;
}

static cl_int set_up(cl_kernel kernel, const char* configuration, clpulse_sizes* global,
                     clpulse_sizes* local, void* n) {
  char step[2] = "";
  OK(clpulse_parameter_text(configuration, "STEP", step, sizeof step));
  if (step[0] == '3') return clpulse_fail(CL_INVALID_VALUE, "three is odd");
  *global = *local;
  return clSetKernelArg(kernel, 0, sizeof buffer, &buffer) |
         clSetKernelArg(kernel, 1, sizeof(cl_int), n);
}

static void test_tuner(void) {
  const int64_t steps[] = {1, 2, 3, 4};
  const size_t two = 2;
  const cl_int zeros[2] = {0, 0}, expected[2] = {10, 10};
  cl_int n = 5, found[2] = {0, 0};
  clpulse_tune_options options = {sizeof options};
  clpulse_tune_request request = {sizeof request};
  clpulse_tuning_info info = {sizeof info};
  clpulse_trial trial = {sizeof trial};
  clpulse_space space = NULL;
  clpulse_tunable tunable = NULL;
  clpulse_tuner tuner = NULL;
  clpulse_tuning tuning = NULL;
  options.retune = request.run = CL_TRUE;
  request.queue = raw_queue;
  OK(clEnqueueWriteBuffer(raw_queue, buffer, CL_TRUE, 0, sizeof zeros, zeros, 0, NULL, NULL));
  OK(clpulse_space_create(&space));
  OK(clpulse_space_define(space, "STEP", steps, 4));
  OK(clpulse_space_work_group(space, &two, 1, NULL, 0, NULL, 0));
  OK(clpulse_space_require(space, below_four, NULL));
  OK(clpulse_tunable_create(source, "add", space, NULL, &tunable));
  OK(clpulse_outputs_create(&request.outputs));
  OK(clpulse_outputs_expect_exactly(request.outputs, buffer, expected, 2, sizeof(cl_int)));
  OK(clpulse_tuner_create(device, &options, &tuner));
  OK(clpulse_tune_space(tuner, &request, tunable, set_up, &n, &tuning));
  OK(clEnqueueReadBuffer(raw_queue, buffer, CL_TRUE, 0, sizeof found, found, 0, NULL, NULL));
  EXPECT(found[0] == 10 && found[1] == 10);
  OK(clpulse_tuning_get(tuning, &info));
  EXPECT(strcmp(info.winner, "STEP=2 local_x=2") == 0 && info.trials == 3);
  OK(clpulse_tuning_trial(tuning, 2, &trial));
  EXPECT(strstr(trial.failure, "three is odd") != NULL && trial.time_ms < 0);
  EXPECT(clpulse_tuning_trial(tuning, 3, &trial) == CL_INVALID_VALUE);
  OK(clpulse_tuning_release(tuning) | clpulse_tuner_release(tuner) | clpulse_space_release(space));
  OK(clpulse_outputs_release(request.outputs) | clpulse_tunable_release(tunable));
}

int main(void) {
  OK(clpulse_queue_default(&queue));
  OK(clpulse_queue_get(queue, &raw_queue, &context, &device));
  buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 2 * sizeof(cl_int), NULL, NULL);
  test_handles();
  test_structs_that_grow();
  test_waits();
  test_port();
  test_profile();
  test_tuner();
  OK(clReleaseMemObject(buffer) | clpulse_queue_release(queue));
  return 0;
}
