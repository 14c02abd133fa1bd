// What stands between MindSpore's C++ and opvm's Python. It links neither, and is loaded before MindSpore.
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <stdexcept>
#include <utility>

#include "custom_kernel_input_info.h"

#define EXPORT __attribute__((visibility("default")))
#define GRAPH "_ZN9mindspore6common7AnfAlgo"
#define NODE "RKSt10shared_ptrINS_7AnfNodeEE"
#define BACKEND "_ZN9mindspore7session19AnfRuntimeAlgorithm"
#define PYBOOST "_ZN9mindspore6kernel7pyboost12PyBoostUtils"

using mindspore::kernel::op_plugin::KernelInputInfo;
using mindspore::kernel::op_plugin::OpPluginOutputShapeInfo;
using std::string;
using std::vector;

// What is used of Python's stable interface, so that its headers need not be installed.
extern "C" {
int PyGILState_Ensure();
void PyGILState_Release(int state);
void *PyObject_CallFunction(void *function, const char *format, ...);
void *PyTuple_New(ssize_t size);
int PyTuple_SetItem(void *tuple, ssize_t at, void *item);
void *PyLong_FromVoidPtr(void *address);
char *PyBytes_AsString(void *bytes);
void PyErr_Clear();
void PyErr_Fetch(void **type, void **value, void **traceback);
void PyErr_NormalizeException(void **type, void **value, void **traceback);
void Py_IncRef(void *object);
void Py_DecRef(void *object);
}

namespace {
void *launch, *explain;  // Python's functions
string plugin, journal;
using Tuples = std::set<size_t>;  // the arguments of an op that may be tuples of numbers
std::map<string, Tuples> offered;
std::set<string> eager_only;
vector<const char *> names, names_sized_by_data;

struct PythonLock {
  int state = PyGILState_Ensure();
  ~PythonLock() { PyGILState_Release(state); }
};

// The first fields of MindSpore's definition of an op.
struct Argument {
  string name;
  int64_t kind;
  bool is_attribute;
  string handler;
  vector<int64_t> casts;
  bool is_optional;
};
struct Result {
  string name;
  int64_t kind, written;
};
struct Definition {
  string name;
  vector<Argument> arguments;
  vector<Result> results;
};

// Those of the object that launches a kernel in a graph, or an old-style op.
using Value = std::shared_ptr<void>;
struct Kernel {
  void *virtual_table;
  string name;
  Value primitive;
};
thread_local const Kernel *launching;

// While a graph chooses the kernel for an op of ours. Each input has a form.
thread_local const Tuples *choosing;
constexpr int kTuple = 3, kSpreadOut = 4;
using Refusal = std::pair<string, int>;

// In eager mode, the views among the tensors of the next launch, by the object that stands for each in a kernel.
thread_local std::map<Value, Value> views;
thread_local bool are_packed;  // if so, their layouts no longer hold
using Operands = std::pair<vector<void *>, vector<Value>>;

// pybind11's, whose reference goes to the caller.
struct PythonObject {
  void *pointer;
  ~PythonObject() {}
};

// A function in one of MindSpore's libraries.
template <typename Function>
Function *own(const char *library, const char *symbol) {
  return reinterpret_cast<Function *>(dlsym(dlopen(library, RTLD_LAZY | RTLD_NOLOAD), symbol));
}

string op_of(const Value &node) {
  static auto name = own<string(const Value &)>("libmindspore_common.so", GRAPH "12GetCNodeNameE" NODE);
  return name(node);
}

// Null if the op of this node in a graph stays with MindSpore.
const Tuples *offer_for(const Value &node) {
  auto found = offered.find(op_of(node));
  return found == offered.end() ? nullptr : &found->second;
}

bool is_view(const Value &tensor) {
  static auto layout = own<Value(void *)>("libmindspore_core.so", "_ZNK9mindspore6tensor6Tensor12storage_infoEv");
  return tensor && layout(tensor.get());
}

bool is_within(void *address, const char *library) {
  Dl_info found;
  return dladdr(address, &found) && strstr(found.dli_fname, library);
}

void add_numbers(string &json, const int64_t *numbers, size_t count) {
  json += '[';
  for (size_t i = 0; i < count; ++i) json.append(i ? "," : "").append(std::to_string(numbers[i]));
  json += ']';
}

template <typename Items>
void add_kinds(string &json, const Items &items) {
  vector<int64_t> kinds;
  for (auto &item : items) kinds.push_back(item.kind);
  add_numbers(json, kinds.data(), kinds.size());
}

void add_data(string &json, const void *data, size_t bytes) {
  constexpr char kDigits[] = "0123456789abcdef";
  json += ",\"data\":\"";
  for (auto *at = static_cast<const uint8_t *>(data); bytes--; ++at) json.append({kDigits[*at / 16], kDigits[*at % 16]});
  json += '"';
}

size_t size_in_bytes(const char *dtype, const int64_t *shape, int rank) {
  size_t bytes = strcmp(dtype, "bool") ? atoi(dtype + strcspn(dtype, "123456789")) / 8 : 1;
  while (rank--) bytes *= shape[rank];
  return bytes;
}

// What is no tensor comes with its value, and a view with its layout.
void add_input(string &json, KernelInputInfo &info, int i, const char *dtype, const void *data, size_t bytes) {
  if (info.IsScalarInput(i)) {
    json += ",\"is_value\":true";
    if (!strcmp(dtype, "string")) {
      string text = info.GetStrInput(i);
      add_data(json, text.data(), text.size());
    } else if (data) {
      add_data(json, data, bytes);
    }
  } else if (auto layout = info.GetInputTensorLayout(i); layout && !are_packed) {
    json.append(",\"offset\":").append(std::to_string(layout->storage_offset)).append(",\"strides\":");
    add_numbers(json, layout->strides.data(), layout->strides.size());
  }
}

// The text for Python's exception, which it clears.
string failure() {
  void *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  void *answer = PyObject_CallFunction(explain, "(O)", value);
  string text = answer ? PyBytes_AsString(answer) : "opvm: a kernel was interrupted";
  PyErr_Clear();
  for (void *each : {type, value, traceback, answer}) Py_DecRef(each);
  return text;
}

void note_other_op(const string &op) {
  static std::mutex turn;
  static std::set<string> noted;
  std::lock_guard<std::mutex> lock(turn);
  if (noted.insert(op).second) {
    int file = open(journal.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
    dprintf(file, "mindspore %s\n", op.c_str());
    close(file);
  }
}
}  // namespace

// NAME takes the place of the function SYMBOL in one of MindSpore's libraries, and own_NAME() gives that function.
#define REPLACE(LIBRARY, SYMBOL, RESULT, NAME, ...)                                 \
  EXPORT RESULT NAME(__VA_ARGS__) asm(SYMBOL);                                      \
  static auto own_##NAME() {                                                        \
    static auto found = own<decltype(NAME)>("libmindspore_" LIBRARY ".so", SYMBOL); \
    return found;                                                                   \
  }                                                                                 \
  RESULT NAME(__VA_ARGS__)
#define IS_CALLED_BY(LIBRARY) is_within(__builtin_return_address(0), "/libmindspore_" LIBRARY ".so")

// It is asked whenever a kernel is chosen, so this is where the ops that stay with MindSpore show.
REPLACE("ops", "_ZN9mindspore3ops16IsOpPluginKernelERKSs", bool, is_offered, const string &op) {
  if (offered.count(op)) return true;
  if (!journal.empty() && op != "CustomOpPlugin") note_other_op(op);
  return false;
}

// All of MindSpore learns of the plugin here, but for the graph runtime. If that one knew, it would stop packing
// views, and MindSpore's own kernels would misread them. The variable is never set, so no other process inherits it.
REPLACE("core", "_ZN9mindspore6common9EnvHelper6GetEnvEPKcb", const char *, variable, void *self, const char *name,
        bool is_cached) {
  if (!launch || strcmp(name, "MS_OP_PLUGIN_PATH")) return own_variable()(self, name, is_cached);
  return IS_CALLED_BY("ms_backend") ? nullptr : plugin.c_str();
}

// So that runtime must be told which kernels read and write views, as Ascend's aclnn kernels do.
REPLACE("backend_common", BACKEND "13GetKernelTypeE" NODE, int, kernel_type, const Value &node) {
  constexpr int kCpu = 7, kAclnn = 11;
  int type = own_kernel_type()(node);
  return type == kCpu && IS_CALLED_BY("ms_backend") && offer_for(node) ? kAclnn : type;
}

// A plugin is not given the attributes of an old-style op, nor the `batch_rank` of vmap. This object has them.
REPLACE("ops_cpu",
        "_ZN9mindspore6kernel9op_plugin26CustomOpPluginCpuKernelMod6LaunchERKSt6vectorIPNS0_12KernelTensorESaIS5_EES9_S9_",
        bool, launch_ours, void *self, void *inputs, void *workspace, void *results) {
  launching = static_cast<Kernel *>(self);
  std::shared_ptr<void> reset(nullptr, [](void *) { launching = nullptr; });
  return own_launch_ours()(self, inputs, workspace, results);
}

// With `infer_boost`, eager mode would look for kernels that only Ascend has.
REPLACE("core", "_ZN9mindspore9MsContext18IsEnableInferBoostEv", bool, is_boosted, void *context) {
  return own_is_boosted()(context) && !IS_CALLED_BY("pyboost");
}

// This check refuses on a CPU what Ascend broadcasts. The reference has its own.
REPLACE("ops", "_ZN9mindspore3ops42CheckBatchMatmulInputWhetherCanBeBroadcastERKSsRKSt6vectorIlSaIlEES7_", void,
        check_batches, const string &op, void *x, void *y) {
  if (!offered.count(op)) own_check_batches()(op, x, y);
}

// A graph chooses the kernel for a node. Meanwhile the next three functions hide the batch of vmap and
// the tuples of unknown length, which it refuses to a plugin, and keep each tuple of numbers whole.
REPLACE("cpu", "_ZN9mindspore6device3cpu20SetKernelInfoWithMsgERKSt10shared_ptrINS_5CNodeEE", Refusal, choose_kernel,
        const Value &node) {
  if (string op = op_of(node); eager_only.count(op)) return {"opvm: " + op, 0};  // MindSpore then makes it of others
  choosing = offer_for(node);
  std::shared_ptr<void> reset(nullptr, [](void *) { choosing = nullptr; });
  return own_choose_kernel()(node);
}

REPLACE("common", GRAPH "11HasNodeAttrERKSsRKSt10shared_ptrINS_5CNodeEE", bool, has_attribute,
        const string &name, void *node) {
  return !(choosing && name == "batch_rank") && own_has_attribute()(name, node);
}

REPLACE("common", GRAPH "20HasDynamicTupleInputERKSt10shared_ptrINS_5CNodeEE", bool, has_open_tuple, void *node) {
  return !choosing && own_has_open_tuple()(node);
}

REPLACE("backend_common",
        BACKEND "28SetKernelObjectTypeBuildInfoE" NODE "RKSt6vectorINS_6kernel16KernelObjectTypeESaIS9_EESD_",
        void, set_forms, void *node, const vector<int> &inputs, void *results) {
  auto forms = inputs;
  for (size_t i = 0; choosing && i < forms.size(); ++i) {
    if (forms[i] == kSpreadOut && choosing->count(i)) forms[i] = kTuple;
  }
  own_set_forms()(node, forms, results);
}

// Once there is a plugin, eager mode packs no view, also for MindSpore's own kernels. These two pack them again.
REPLACE("pyboost",
        PYBOOST "15GetKernelTensorEPKNS_6device13DeviceContextEmRKSt10shared_ptrINS_8abstract12AbstractBaseEEmPSt6vect"
                "orIPNS0_12KernelTensorESaISF_EEPSD_IS7_ISE_ESaISJ_EERKS7_INS_6tensor6TensorEE",
        void, add_operand, void *device, size_t stream, void *type, size_t i, void *all, vector<Value> &owned,
        const Value &tensor) {
  own_add_operand()(device, stream, type, i, all, owned, tensor);
  if (is_view(tensor)) views[owned.back()] = tensor;
}

REPLACE("pyboost",
        PYBOOST "12LaunchKernelERKSt10shared_ptrINS_9PrimitiveEEPKNS_6device13DeviceContextERKSt4pairISt6vectorIPNS0_1"
                "2KernelTensorESaISF_EESD_IS3_ISE_ESaISI_EEESN_mb",
        void, launch_theirs, void *op, void *device, const Operands &inputs, const Operands &results, size_t stream,
        bool flag) {
  static auto packed = own<Value(const Value &)>(
      "libmindspore_pyboost.so", PYBOOST "27MakeContiguousDeviceAddressERKSt10shared_ptrINS_6tensor6TensorEE");
  static auto place = own<void(void *, const Value &)>(
      "libmindspore_hardware_abstract.so",
      "_ZN9mindspore6kernel12KernelTensor18set_device_addressERKSt10shared_ptrINS_6device13DeviceAddressEE");
  auto found = std::exchange(views, {});
  for (auto &each : results.second) {
    if (found.count(each)) throw std::runtime_error("opvm: an op that stays with MindSpore cannot write to a view");
  }
  for (auto &each : inputs.second) {
    if (found.count(each)) place(each.get(), packed(found[each]));
  }
  are_packed = true;  // the kernel may be ours, if MindSpore makes an op of another
  std::shared_ptr<void> reset(nullptr, [](void *) { are_packed = false; });
  own_launch_theirs()(op, device, inputs, results, stream, flag);
}

extern "C" {
// The kinds of an op's arguments and of its results in JSON, or null for an old-style op.
EXPORT const char *opvm_definition(const char *op) {
  static auto find = own<const Definition *(const string &)>("libmindspore_core.so", "_ZN9mindspore3ops8GetOpDefERKSs");
  thread_local string json;
  const Definition *definition = find(op);
  if (!definition) return "null";
  add_kinds(json = "[", definition->arguments);
  add_kinds(json += ',', definition->results);
  return (json += ']').c_str();
}

// An attribute of the op that is being launched, or null. The caller holds Python's lock.
EXPORT void *opvm_attribute(const char *name) {
  static auto get = own<Value(void *, const string &)>("libmindspore_core.so", "_ZNK9mindspore9Primitive7GetAttrERKSs");
  static auto convert = own<PythonObject(const Value &, const Value &)>(
      "libmindspore_common.so",
      "_ZN9mindspore13ValueToPyDataERKSt10shared_ptrINS_5ValueEERKS0_INS_8abstract12AbstractBaseEE");
  Value value = get(launching->primitive.get(), name);
  return value ? convert(value, nullptr).pointer : nullptr;
}

EXPORT bool opvm_is_view(void *object) {
  static auto tensor = own<Value(void **)>(
      "libmindspore_common.so", "_ZN9mindspore6tensor15ConvertToTensorERKN8pybind116handleE");
  return is_view(tensor(&object));
}

EXPORT bool opvm_is_boosted() {
  static auto context = own<Value()>("libmindspore_core.so", "_ZN9mindspore9MsContext11GetInstanceEv");
  return own_is_boosted()(context().get());
}

EXPORT void opvm_offer(const char *op, bool is_sized_by_data, bool is_eager_only, int count, const size_t *tuples) {
  names.push_back(offered.emplace(op, Tuples(tuples, tuples + count)).first->first.c_str());
  if (is_sized_by_data) names_sized_by_data.push_back(names.back());
  if (is_eager_only) eager_only.insert(op);
}

EXPORT void opvm_start(const char *path, void *on_launch, void *on_failure) {
  plugin = path;
  Py_IncRef(launch = on_launch);
  Py_IncRef(explain = on_failure);
}

EXPORT void opvm_note_other_ops(const char *path) { journal = path; }

// `packed` has the rank of each result, followed by its sizes.
EXPORT void opvm_set_shapes(KernelInputInfo *info, int count, const int64_t *packed) {
  auto shapes = std::make_unique<OpPluginOutputShapeInfo>();
  for (; count--; packed += 1 + *packed) {
    shapes->output_shapes.emplace_back(packed + 1, packed + 1 + *packed);
    shapes->shape_calculated.push_back(true);
  }
  info->SetOutputShapeInfo(std::move(shapes));
}

// The rest is for plugin.cc.
EXPORT const char **opvm_names(bool are_sized_by_data, int *count) {
  auto &chosen = are_sized_by_data ? names_sized_by_data : names;
  *count = chosen.size();
  return chosen.data();
}

// Python gets the call as JSON: the op, the number of inputs, and then each input and result.
// A callback of ctypes would not do. It drops what a signal's handler raises as it starts, and the results stay unwritten.
EXPORT void opvm_launch(const char *op, int count, void **params, int *ranks, int64_t **shapes, const char **dtypes,
                        void *extra) {
  auto &info = *static_cast<KernelInputInfo *>(extra);
  int inputs = info.GetInputSize();
  views.clear();  // ours read them as they are
  string json = string("[\"") + op + "\"," + std::to_string(inputs);
  for (int i = 0; i < count; ++i) {
    json.append(",{\"dtype\":\"").append(dtypes[i]).append("\",\"shape\":");
    add_numbers(json, shapes[i], ranks[i]);
    if (i < inputs) add_input(json, info, i, dtypes[i], params[i], size_in_bytes(dtypes[i], shapes[i], ranks[i]));
    json += '}';
  }
  PythonLock lock;
  PyErr_Clear();  // with numpy 2, MindSpore leaves an ImportError behind
  void *addresses = PyTuple_New(count);
  for (int i = 0; i < count; ++i) PyTuple_SetItem(addresses, i, PyLong_FromVoidPtr(params[i]));
  void *answer = PyObject_CallFunction(launch, "yNny", (json += ']').c_str(), addresses, extra, launching ? op : nullptr);
  if (!answer) throw std::runtime_error(failure());
  Py_DecRef(answer);
}
}
