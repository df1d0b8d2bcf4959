/* clpulse for C99, and for any language that can call C. docs/c.md is the guide.
 *
 * Each call returns CL_SUCCESS or an OpenCL error code, and clpulse_last_error() then has the
 * message. A clpulse handle that is null, released or of another type is an error. OpenCL handles
 * that are passed in are retained; those that come out are not, and last as long as their owner.
 *
 * A struct that begins with `size` may grow. Set that to its sizeof, and zero the rest.
 *
 * Thread safety: any number of threads may use one handle at once, and release it meanwhile. The
 * exceptions are a profiler, and a space, outputs or candidates while they are being changed.
 */
#ifndef CLPULSE_CLPULSE_H
#define CLPULSE_CLPULSE_H

#include <CL/cl.h>
#include <stddef.h>
#include <stdint.h>

#include "clpulse/version.h"

#ifdef __cplusplus
extern "C" {
#endif
/* NOLINTBEGIN(modernize-use-using) */

/* ---- Errors ---- */

typedef enum clpulse_error_kind {
  CLPULSE_ERROR_OTHER,
  CLPULSE_ERROR_COMMAND,       /* A command that was waited for failed. The code is its status. */
  CLPULSE_ERROR_RECORDER_LOST, /* The same, because the recording process ended first. */
  CLPULSE_ERROR_UNSUPPORTED,   /* The driver cannot do this safely. */
  CLPULSE_ERROR_TIMING_DISABLED,
  CLPULSE_ERROR_NOT_RECORDED,
  CLPULSE_ERROR_DEVICE_MISMATCH,
  CLPULSE_ERROR_INTERPROCESS_TIMING,
  CLPULSE_ERROR_IPC_HANDLE,
  CLPULSE_ERROR_BUILD /* The message has the compiler's log. */
} clpulse_error_kind;

/* The CLPULSE_VERSION of the library that is loaded. */
CLPULSE_API int clpulse_version(void);
/* Of this thread's last failed call. The text is never null, and lasts until its next failure. */
CLPULSE_API const char* clpulse_last_error(void);
CLPULSE_API clpulse_error_kind clpulse_last_error_kind(void);
/* Such as "CL_INVALID_EVENT". */
CLPULSE_API const char* clpulse_error_name(cl_int code);
/* Lets a callback say why it fails: return clpulse_fail(CL_INVALID_VALUE, "too wide"); */
CLPULSE_API cl_int clpulse_fail(cl_int code, const char* message);

/* ---- Queues, events and commands ---- */

typedef struct clpulse_queue_s* clpulse_queue;
typedef struct clpulse_event_s* clpulse_event;
typedef struct clpulse_command_s* clpulse_command;

/* Time-outs are in seconds. */
#define CLPULSE_FOREVER 1e300

CLPULSE_API cl_int clpulse_queue_adopt(cl_command_queue existing, clpulse_queue* queue);
/* `properties` may have CL_QUEUE_PROFILING_ENABLE and CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE. */
CLPULSE_API cl_int clpulse_queue_create(cl_context context, cl_device_id device,
                                        cl_command_queue_properties properties,
                                        clpulse_queue* queue);
/* A new handle to the process's default queue, which is on the first usable device. */
CLPULSE_API cl_int clpulse_queue_default(clpulse_queue* queue);
/* Each of the three may be null. */
CLPULSE_API cl_int clpulse_queue_get(clpulse_queue queue, cl_command_queue* handle,
                                     cl_context* context, cl_device_id* device);
/* These two hold back the queue's later commands, and do not block. */
CLPULSE_API cl_int clpulse_queue_wait_event(clpulse_queue queue, clpulse_event event);
CLPULSE_API cl_int clpulse_queue_wait_command(clpulse_queue queue, clpulse_command command);
/* Calls it on a completion thread after the commands so far, and holds back later ones meanwhile.
 */
CLPULSE_API cl_int clpulse_queue_enqueue_host_function(clpulse_queue queue,
                                                       void (*function)(void* data), void* data);
CLPULSE_API cl_int clpulse_queue_query(clpulse_queue queue, cl_bool* idle);
CLPULSE_API cl_int clpulse_queue_synchronize(clpulse_queue queue);
CLPULSE_API cl_int clpulse_queue_release(clpulse_queue queue);

#define CLPULSE_EVENT_TIMING 1U       /* Allows clpulse_event_elapsed_time. */
#define CLPULSE_EVENT_BLOCKING 2U     /* A wait sleeps at once, rather than spin first. */
#define CLPULSE_EVENT_INTERPROCESS 4U /* Allows clpulse_event_ipc_handle. Excludes timing. */

typedef struct clpulse_ipc_handle {
  unsigned char bytes[64];
} clpulse_ipc_handle;

CLPULSE_API cl_int clpulse_event_create(unsigned flags, clpulse_event* event);
CLPULSE_API cl_int clpulse_event_ipc_handle(clpulse_event event, clpulse_ipc_handle* handle);
CLPULSE_API cl_int clpulse_event_from_ipc_handle(const clpulse_ipc_handle* handle,
                                                 clpulse_event* event);
/* Captures all work enqueued so far, in place of what it captured before. */
CLPULSE_API cl_int clpulse_event_record(clpulse_event event, clpulse_queue queue);
/* A new event that keeps what this one captures now, for a wait in several calls. */
CLPULSE_API cl_int clpulse_event_snapshot(clpulse_event event, clpulse_event* snapshot);
CLPULSE_API cl_int clpulse_event_query(clpulse_event event, cl_bool* complete);
CLPULSE_API cl_int clpulse_event_synchronize(clpulse_event event);
CLPULSE_API cl_int clpulse_event_wait(clpulse_event event, double timeout, cl_bool* complete);
/* Waits for both. */
CLPULSE_API cl_int clpulse_event_elapsed_time(clpulse_event start, clpulse_event end,
                                              double* milliseconds);
CLPULSE_API cl_int clpulse_event_release(clpulse_event event);

typedef enum clpulse_time_source {
  CLPULSE_TIME_DRIVER,   /* The driver's values, unchanged. */
  CLPULSE_TIME_REPAIRED, /* The driver's, moved as little as makes them possible. */
  CLPULSE_TIME_HOST,     /* When the completion thread saw it, and the one before it, end. */
  CLPULSE_TIME_BATCH,    /* The same, but several ended together and share the span. */
  CLPULSE_TIME_UNKNOWN   /* No measurement. */
} clpulse_time_source;

/* The times are nanoseconds. A callback or a port gets 0 for a failed command or a user event. */
typedef struct clpulse_completion {
  size_t size;
  cl_int status; /* CL_COMPLETE, or the negative code of the failure. */
  clpulse_time_source source;
  cl_ulong queued;
  cl_ulong submitted;
  cl_ulong started;
  cl_ulong ended;
} clpulse_completion;

/* Flushes the event's queue. Adopt commands as they are enqueued. */
CLPULSE_API cl_int clpulse_command_adopt(cl_event event, clpulse_command* command);
/* OpenCL's execution status. A failed command is no error here. */
CLPULSE_API cl_int clpulse_command_status(clpulse_command command, cl_int* status);
CLPULSE_API cl_int clpulse_command_wait(clpulse_command command, double timeout, cl_bool* complete);
CLPULSE_API cl_int clpulse_command_wait_all(const clpulse_command* commands, size_t count,
                                            double timeout, cl_bool* complete);
/* `index` is the lowest of those that have ended, or `count` if the time ran out. */
CLPULSE_API cl_int clpulse_command_wait_any(const clpulse_command* commands, size_t count,
                                            double timeout, size_t* index);
/* Waits for it. */
CLPULSE_API cl_int clpulse_command_timestamps(clpulse_command command, clpulse_completion* times);
/* Calls it once, on a completion thread, even if the handle is released before then. */
CLPULSE_API cl_int clpulse_command_on_complete(
    clpulse_command command, void (*callback)(const clpulse_completion*, void* data), void* data);
/* Readable from the command's end on. Releasing the handle closes it. */
CLPULSE_API cl_int clpulse_command_descriptor(clpulse_command command, int* descriptor);
CLPULSE_API cl_int clpulse_command_release(clpulse_command command);

/* ---- Completion ports ----
 * A port collects completions for a thread of your own, in the order of the callbacks that they
 * stand for. Use one for many commands in an event loop, or where no foreign thread may call in. */

typedef struct clpulse_port_s* clpulse_port;

CLPULSE_API cl_int clpulse_port_create(clpulse_port* port);
/* Readable while the port holds a completion. Do not read or close it. */
CLPULSE_API cl_int clpulse_port_descriptor(clpulse_port port, int* descriptor);
CLPULSE_API cl_int clpulse_port_watch_command(clpulse_port port, clpulse_command command,
                                              uint64_t tag);
/* For what the event captures now. Its completion has no times, and no order among the others. */
CLPULSE_API cl_int clpulse_port_watch_event(clpulse_port port, clpulse_event event, uint64_t tag);
/* Adds a completion of your own, as to wake the thread that takes them. */
CLPULSE_API cl_int clpulse_port_post(clpulse_port port, uint64_t tag);
/* Takes the oldest, if `found`. It does not block. */
CLPULSE_API cl_int clpulse_port_take(clpulse_port port, uint64_t* tag,
                                     clpulse_completion* completion, cl_bool* found);
CLPULSE_API cl_int clpulse_port_release(clpulse_port port);

/* ---- Named ranges, for the reports of `clpulse run` ---- */

typedef struct clpulse_range_s* clpulse_range;

CLPULSE_API cl_int clpulse_range_begin(const char* name, clpulse_range* range);
/* Also releases it. */
CLPULSE_API cl_int clpulse_range_end(clpulse_range range);

/* ---- The program cache ---- */

typedef struct clpulse_program_s* clpulse_program;

typedef struct clpulse_build_options {
  size_t size;
  const char* compiler_options;
  cl_device_id device;      /* Null for all of the context's. */
  const char* cache_folder; /* Null for the user's. */
} clpulse_build_options;

typedef struct clpulse_program_info {
  size_t size;
  cl_program program;
  cl_bool cache_hit;
  double compile_time_ms;
  size_t binary_size;
  const char* log;
} clpulse_program_info;

/* Loads the program from the cache, or compiles and stores it. `options` may be null. */
CLPULSE_API cl_int clpulse_program_build(cl_context context, const char* source,
                                         const clpulse_build_options* options,
                                         clpulse_program* program);
CLPULSE_API cl_int clpulse_program_get(clpulse_program program, clpulse_program_info* info);
CLPULSE_API cl_int clpulse_program_release(clpulse_program program);

/* ---- Execution profiles ---- */

typedef struct clpulse_profiler_s* clpulse_profiler;

/* A global or work-group size. A work-group size of no dimensions is left to the driver. */
typedef struct clpulse_sizes {
  cl_uint dimensions;
  size_t sizes[3];
} clpulse_sizes;

/* A memory object; or else a value of `bytes`; or else, with no value, that much local memory. */
typedef struct clpulse_argument {
  cl_mem memory;
  const void* value;
  size_t bytes;
} clpulse_argument;

typedef enum clpulse_phase {
  CLPULSE_PHASE_UPLOAD,
  CLPULSE_PHASE_COMPUTE,
  CLPULSE_PHASE_DOWNLOAD
} clpulse_phase;

/* docs/profiles.md describes the fields. */
typedef struct clpulse_profile {
  size_t size;
  cl_bool compilation_cache_hit;
  int64_t compile_time_ms;
  int64_t compute_cycle_count;
  int64_t compute_time_ns;
  int64_t compute_and_transfer_time_ns;
  int64_t executable_size_in_bytes;
  cl_bool profile_cache_hit;
  int64_t upload_time_ns;
  clpulse_time_source source;
} clpulse_profile;

/* Enqueues some work on the queue that it is given. */
typedef cl_int (*clpulse_operation)(cl_command_queue queue, void* data);

/* With a null `program` it stores nothing. The next four calls only describe the work. */
CLPULSE_API cl_int clpulse_profiler_create(clpulse_queue queue, clpulse_program program,
                                           clpulse_profiler* profiler);
CLPULSE_API cl_int clpulse_profiler_upload(clpulse_profiler profiler, cl_mem buffer,
                                           const void* from, size_t bytes, size_t offset);
/* `local` may be null. With no arguments it uses those that are set on the kernel. */
CLPULSE_API cl_int clpulse_profiler_launch(clpulse_profiler profiler, cl_kernel kernel,
                                           const clpulse_sizes* global, const clpulse_sizes* local,
                                           const clpulse_argument* arguments, size_t count);
CLPULSE_API cl_int clpulse_profiler_download(clpulse_profiler profiler, cl_mem buffer, void* to,
                                             size_t bytes, size_t offset);
CLPULSE_API cl_int clpulse_profiler_step(clpulse_profiler profiler, clpulse_phase phase,
                                         const char* description, clpulse_operation work,
                                         void* data);
CLPULSE_API cl_int clpulse_profiler_run(clpulse_profiler profiler, clpulse_profile* profile);
/* Gives the stored profile of the same work if there is one, and then runs nothing. */
CLPULSE_API cl_int clpulse_profiler_recall_or_run(clpulse_profiler profiler,
                                                  clpulse_profile* profile);
CLPULSE_API cl_int clpulse_profiler_release(clpulse_profiler profiler);

#define CLPULSE_MOST_PROTOBUF_BYTES 64
/* `length` is the room in `bytes`, and then how many were written. */
CLPULSE_API cl_int clpulse_profile_to_protobuf(const clpulse_profile* profile, void* bytes,
                                               size_t* length);
CLPULSE_API cl_int clpulse_profile_from_protobuf(const void* bytes, size_t length,
                                                 clpulse_profile* profile);

/* ---- The tuner ----
 * A configuration is text, such as "TILE=16 local_x=8". The tuner's callbacks run on the calling
 * thread, inside the call. */

typedef struct clpulse_space_s* clpulse_space;
typedef struct clpulse_tunable_s* clpulse_tunable;
typedef struct clpulse_candidates_s* clpulse_candidates;
typedef struct clpulse_outputs_s* clpulse_outputs;
typedef struct clpulse_tuner_s* clpulse_tuner;
typedef struct clpulse_tuning_s* clpulse_tuning;

CLPULSE_API cl_int clpulse_parameter_value(const char* configuration, const char* name,
                                           int64_t* value);
/* `capacity` includes the final zero. */
CLPULSE_API cl_int clpulse_parameter_text(const char* configuration, const char* name, char* text,
                                          size_t capacity);

/* Sets `*allowed`. */
typedef cl_int (*clpulse_constraint)(const char* configuration, cl_bool* allowed, void* data);

CLPULSE_API cl_int clpulse_space_create(clpulse_space* space);
/* A parameter that the compiler receives as -DNAME=VALUE. */
CLPULSE_API cl_int clpulse_space_define(clpulse_space space, const char* name,
                                        const int64_t* values, size_t count);
CLPULSE_API cl_int clpulse_space_define_text(clpulse_space space, const char* name,
                                             const char* const* values, size_t count);
/* The parameters local_x, local_y and local_z. The last two counts may be 0. */
CLPULSE_API cl_int clpulse_space_work_group(clpulse_space space, const size_t* x, size_t x_count,
                                            const size_t* y, size_t y_count, const size_t* z,
                                            size_t z_count);
/* clpulse_tunable_create calls it. */
CLPULSE_API cl_int clpulse_space_require(clpulse_space space, clpulse_constraint constraint,
                                         void* data);
CLPULSE_API cl_int clpulse_space_default_to(clpulse_space space, const char* configuration);
CLPULSE_API cl_int clpulse_space_release(clpulse_space space);

/* A kernel's source with a space. `compiler_options` may be null. Make it once, and keep it. */
CLPULSE_API cl_int clpulse_tunable_create(const char* source, const char* kernel_name,
                                          clpulse_space space, const char* compiler_options,
                                          clpulse_tunable* tunable);
CLPULSE_API cl_int clpulse_tunable_release(clpulse_tunable tunable);

/* Named ways to do one job. A change to a `version` tunes afresh. */
CLPULSE_API cl_int clpulse_candidates_create(const char* name, clpulse_candidates* candidates);
CLPULSE_API cl_int clpulse_candidates_add(clpulse_candidates candidates, const char* name,
                                          const char* version, clpulse_operation operation,
                                          void* data);
CLPULSE_API cl_int clpulse_candidates_release(clpulse_candidates candidates);

/* Sets `*is_right`, after one run. */
typedef cl_int (*clpulse_check)(cl_command_queue queue, cl_bool* is_right, void* data);

/* The buffers and images that the work changes, which the tuner restores. */
CLPULSE_API cl_int clpulse_outputs_create(clpulse_outputs* outputs);
CLPULSE_API cl_int clpulse_outputs_add(clpulse_outputs outputs, cl_mem changed);
/* Both add a buffer that must start with `count` numbers of `width` bytes after one run. The
 * reference is not copied. Floating-point numbers have 4 or 8 bytes. */
CLPULSE_API cl_int clpulse_outputs_expect_exactly(clpulse_outputs outputs, cl_mem buffer,
                                                  const void* reference, size_t count,
                                                  size_t width);
CLPULSE_API cl_int clpulse_outputs_expect_near(clpulse_outputs outputs, cl_mem buffer,
                                               const void* reference, size_t count, size_t width,
                                               double relative, double absolute);
CLPULSE_API cl_int clpulse_outputs_check(clpulse_outputs outputs, clpulse_check check, void* data);
CLPULSE_API cl_int clpulse_outputs_release(clpulse_outputs outputs);

typedef struct clpulse_progress {
  size_t size;
  const char* name;
  size_t tried;
  size_t total;
  double fraction;
  double seconds;
  const char* best; /* Empty while nothing has worked. */
  double best_ms;
  cl_bool finished;
} clpulse_progress;

/* A callback for the options below, which draws a bar on standard error. It ignores `data`. */
CLPULSE_API cl_int clpulse_progress_bar(const clpulse_progress* progress, void* data);

/* docs/tuner.md describes the fields. Zero is the default of each. */
typedef struct clpulse_tune_options {
  size_t size;
  size_t max_tries;
  double max_seconds;
  uint64_t seed;
  cl_int (*progress)(const clpulse_progress* progress, void* data); /* An error stops the tuning. */
  void* progress_data;
  const char* cache_folder;
  const char* defaults;
  cl_bool retune;
  cl_bool look_up_only;
} clpulse_tune_options;

/* What every kind of tuning takes. */
typedef struct clpulse_tune_request {
  size_t size;
  cl_command_queue queue;
  clpulse_outputs outputs;
  const size_t* shape; /* For a work-group size, this is the global size. */
  size_t shape_count;
  clpulse_sizes default_size; /* The work-group size for a look-up that finds none. */
  cl_bool run;                /* Also enqueues the winner once. */
} clpulse_tune_request;

/* Sets the kernel's arguments and `*global`. `*local` starts as the configuration's own size. */
typedef cl_int (*clpulse_setup)(cl_kernel kernel, const char* configuration, clpulse_sizes* global,
                                clpulse_sizes* local, void* data);

/* `options` may be null, and so may each `tuning`. */
CLPULSE_API cl_int clpulse_tuner_create(cl_device_id device, const clpulse_tune_options* options,
                                        clpulse_tuner* tuner);
CLPULSE_API cl_int clpulse_tune_work_group(clpulse_tuner tuner, const clpulse_tune_request* request,
                                           cl_kernel kernel, clpulse_tuning* tuning);
CLPULSE_API cl_int clpulse_tune_space(clpulse_tuner tuner, const clpulse_tune_request* request,
                                      clpulse_tunable tunable, clpulse_setup setup, void* data,
                                      clpulse_tuning* tuning);
CLPULSE_API cl_int clpulse_tune_candidates(clpulse_tuner tuner, const clpulse_tune_request* request,
                                           clpulse_candidates candidates, clpulse_tuning* tuning);
CLPULSE_API cl_int clpulse_tuner_release(clpulse_tuner tuner);

typedef enum clpulse_match {
  CLPULSE_MATCH_EXACT,
  CLPULSE_MATCH_SAME_SHAPE,
  CLPULSE_MATCH_OTHER_SHAPE,
  CLPULSE_MATCH_PART_LEADER,
  CLPULSE_MATCH_FALLBACK
} clpulse_match;

/* All text from a tuning lasts until its release. */
typedef struct clpulse_tuning_info {
  size_t size;
  const char* winner;
  clpulse_sizes local;
  size_t trials;
  size_t benchmarked; /* 0 for a remembered winner. */
  clpulse_match match;
  const char* origin;
} clpulse_tuning_info;

typedef struct clpulse_trial {
  size_t size;
  const char* name;
  double time_ms;      /* Negative if it has none. */
  const char* failure; /* Empty unless it failed. */
} clpulse_trial;

CLPULSE_API cl_int clpulse_tuning_get(clpulse_tuning tuning, clpulse_tuning_info* info);
/* The winner is number 0. */
CLPULSE_API cl_int clpulse_tuning_trial(clpulse_tuning tuning, size_t index, clpulse_trial* trial);
CLPULSE_API cl_int clpulse_tuning_table(clpulse_tuning tuning, size_t rows, const char** text);
CLPULSE_API cl_int clpulse_tuning_csv(clpulse_tuning tuning, const char** text);
CLPULSE_API cl_int clpulse_tuning_release(clpulse_tuning tuning);

/* As `clpulse cache export` and `import`. `cache_folder` and the last argument may be null. */
CLPULSE_API cl_int clpulse_export_tunings(const char* file, const char* cache_folder,
                                          size_t* written);
CLPULSE_API cl_int clpulse_import_tunings(const char* const* files, size_t count,
                                          const char* cache_folder, size_t* added);

/* NOLINTEND(modernize-use-using) */
#ifdef __cplusplus
}
#endif
#endif
