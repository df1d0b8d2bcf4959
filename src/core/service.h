/* How the library uses the core: the layer's if one is loaded, and otherwise its own. The two may
   come from different releases, so this is plain C. Functions may be added at the end. Any other
   change needs a new name. Any thread may call them. */
#pragma once

#include <CL/cl.h>
#include <stdint.h>

/* NOLINTBEGIN(modernize-use-using) */

/* The layer answers clGetExtensionFunctionAddressForPlatform for this name with a clpulse_service.
 */
#define CLPULSE_SERVICE_NAME "clpulseService2"

typedef struct clpulse_queue_record clpulse_queue_record;
typedef struct clpulse_command_record clpulse_command_record;

/* One reference to a command. Its event is valid until `drop`. */
typedef struct {
  clpulse_command_record* record;
  cl_event event;
  uint64_t position; /* In its queue. For a command that was not seen enqueued, as of now. */
} clpulse_held;

typedef struct {
  cl_ulong queued, submitted, started, ended;
  int32_t source;  /* A clpulse::TimeSource. */
  int64_t seen_at; /* When it was seen to end, on CLOCK_MONOTONIC. Zero if it was not. */
} clpulse_times;

typedef struct {
  size_t size;

  cl_int (*hold_queue)(cl_command_queue handle, clpulse_queue_record** queue);
  void (*drop_queue)(clpulse_queue_record* queue);

  /* A command is flushed, and timed from now on. */
  cl_int (*adopt)(cl_event event, clpulse_held* held);
  /* A marker; a barrier behind `after`; or a fill of the first word of `buffer`, behind `after` if
     that is not null. */
  cl_int (*enqueue)(clpulse_queue_record* queue, cl_command_type type, cl_event after,
                    cl_mem buffer, clpulse_held* held);
  cl_int (*create_user_event)(cl_context context, clpulse_held* held);
  cl_int (*set_user_event)(cl_event event, cl_int status);
  cl_int (*drop)(clpulse_command_record* command);

  cl_int (*flush)(clpulse_command_record* command);
  /* The driver's own wait, which drains nothing. With `ended`, the caller has seen it complete. */
  cl_int (*wait)(clpulse_command_record* command, cl_bool ended);
  /* Flushes and times the command. `listener`, unless it is null, is told the final status before
     any callback is, perhaps at once. It must be brief, and must not wait. */
  cl_int (*follow)(clpulse_command_record* command, void (*listener)(void*, cl_int), void* data);
  /* A completion callback, under the promises. */
  cl_int (*call_back)(clpulse_command_record* command,
                      void(CL_CALLBACK* notify)(cl_event, cl_int, void*), void* data);
  /* Of a complete command. */
  cl_int (*times)(clpulse_command_record* command, clpulse_times* times);

  /* `drain` lets the callbacks of an ended command return, if they were registered before `now`
     gave `began`. With `and_earlier`, those of the commands ahead of it too. */
  uint32_t (*now)(void);
  cl_int (*drain)(clpulse_command_record* command, uint32_t began, cl_bool and_earlier);
} clpulse_service;

/* NOLINTEND(modernize-use-using) */
