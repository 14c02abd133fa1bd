// The library that MindSpore loads as its CPU op plugin. ops.inc has a line OP(Name) for each op of the reference.
// It is not part of shim.cc, whose symbols are global: MindSpore's own kernels call functions named Softmax or Pad.
#include <cstdint>

extern "C" {
const char **opvm_names(bool are_sized_by_data, int *count);
void opvm_launch(const char *op, int count, void **params, int *ranks, int64_t **shapes, const char **dtypes, void *extra);

static int count;
int GetRegisteredOpCount() { return opvm_names(false, &count), count; }
const char **GetAllRegisteredOps() { return opvm_names(false, &count); }
int GetComputeDependOpCount() { return opvm_names(true, &count), count; }
const char **GetAllOpPluginComputeDependOps() { return opvm_names(true, &count); }

#define OP(NAME)                                                                                          \
  int NAME(int n, void **params, int *ranks, int64_t **shapes, const char **dtypes, void *, void *extra) { \
    return opvm_launch(#NAME, n, params, ranks, shapes, dtypes, extra), 0;                                \
  }
#include "ops.inc"
}
