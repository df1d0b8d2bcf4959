// What a built program was made from, given only its handle.
#pragma once

#include <CL/cl.h>

#include <string_view>

#include "cache/key.hpp"

namespace clpulse::runtime {

struct Origin {
  store::Key key;
  bool complete;  ///< False if the key misses headers. Then nothing may be stored under it.
};

/// The program's source_key, or a digest of its binary if it has no source. A program from
/// ProgramCache has the same origin whether it was compiled or loaded. Throws Error.
Origin origin_of(cl_program program);

/// For ProgramCache: in this process, a program like the one just built comes from `source`.
void note_compiled(cl_program program, const store::Key& source);
void note_loaded(std::string_view binary, const store::Key& source);

}  // namespace clpulse::runtime
