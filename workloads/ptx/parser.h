// Reads the text of a PTX module.
#pragma once

#include "workloads/ptx/module.h"

namespace bench_sched::ptx {

// An error inside a function's body is that function's status, and reading goes on. Any other is
// the module's, which keeps what came before it. `file` names the text in messages.
Module parse(string_view text, string_view file);

}  // namespace bench_sched::ptx
