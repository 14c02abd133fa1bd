// What a kernel for MindSpore gets as `extra`: an object whose virtual methods give attributes and layouts.
// Only the order of those methods and of the first members matters, so MindSpore's headers are not needed.
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace {
using std::string;
using std::vector;
template <typename T>
using Rows = vector<vector<T>>;

// An attribute or an input. host.py has the same fields.
struct Value {
  const char *name, *text;  // no text for None
  int64_t count, rows;
  const int64_t *integers;  // null if a number is not whole
  const double *reals;
  int64_t type_id, is_tensor, offset, rank;  // the rank is -1 unless it is a view
  const int64_t *strides;
};

// host.py has the same order.
enum Trouble { kNone, kThrown, kUnsupported, kUnknownName, kOtherStrings };
thread_local Trouble trouble;
thread_local string cause;

[[noreturn]] void fail(Trouble kind, const string &words) {
  trouble = kind;
  throw std::runtime_error(cause = words);
}

template <typename Function>
int guarded(Function function) {
  trouble = kNone;
  try {
    int status = function();
    if (!status && trouble != kOtherStrings) trouble = kNone;  // the kernel has caught it, and does without
    return status;
  } catch (const std::exception &error) {
    if (!trouble) trouble = kThrown, cause = error.what();
    return -1;
  }
}

[[noreturn]] void mistyped(const Value &x, const char *type) {
  fail(kUnsupported, string("it reads `") + x.name + "` as " + type + ", and that is " + (x.text ? x.text : "None"));
}

template <typename T>
vector<T> all(const Value &x) {
  if (!x.reals || (std::is_integral_v<T> && !x.integers)) mistyped(x, std::is_integral_v<T> ? "integers" : "floats");
  if constexpr (std::is_integral_v<T>) return vector<T>(x.integers, x.integers + x.count);
  return vector<T>(x.reals, x.reals + x.count);
}

template <typename T>
T one(const Value &x) {
  return x.count == 1 ? all<T>(x)[0] : (mistyped(x, "one number"), T());
}

template <typename T>
Rows<T> rows(const Value &x) {
  Rows<T> found(x.rows);
  auto flat = all<T>(x);
  for (int64_t i = 0; i < x.count; ++i) found[i * x.rows / x.count].push_back(flat[i]);
  return found;
}

string text(const Value &x) { return x.text ? x.text : (mistyped(x, "a string"), ""); }

struct Host {
  virtual ~Host() = default;
  vector<size_t> workspaces;
};

struct KernelData {
  virtual ~KernelData() = default;
};

// The place of MindSpore's AotExtra.
struct Aot : Host {
  KernelData *data = nullptr;
  vector<Value> values;
  ~Aot() { delete data; }

  // A name is passed as the address of a copy, which starts with a pointer to the characters in either layout.
  const Value *find(const string &name) {
    const char *start = *reinterpret_cast<const char *const *>(&name);
    bool is_inline = start == reinterpret_cast<const char *>(&name) + 2 * sizeof(void *);
    if (is_inline || name.size() != strlen(start)) fail(kOtherStrings, "");
    for (auto &each : values) {
      if (name == each.name) return &each;
    }
    return nullptr;
  }
  const Value &at(const string &name) { return find(name) ? *find(name) : (fail(kUnknownName, name), values[0]); }

  virtual bool HasAttr(const string &name) { return find(name) && find(name)->text; }
  virtual bool Bool(const string &name) { return one<int64_t>(at(name)); }
  virtual int64_t Int(const string &name) { return one<int64_t>(at(name)); }
  virtual float Float(const string &name) { return one<float>(at(name)); }
  virtual string Str(const string &name) { return text(at(name)); }
  virtual vector<int64_t> Ints(const string &name) { return all<int64_t>(at(name)); }
  virtual vector<float> Floats(const string &name) { return all<float>(at(name)); }
  virtual Rows<int64_t> IntRows(const string &name) { return rows<int64_t>(at(name)); }
  virtual Rows<float> FloatRows(const string &name) { return rows<float>(at(name)); }
};

struct Layout {
  vector<int64_t> strides;
  size_t offset;
};

struct Shapes {
  Rows<int64_t> shapes;
  vector<bool> are_known;
};

// The place of MindSpore's KernelInputInfo.
struct Plugin : Host {
  vector<Value> values;
  bool has_other_strings;
  std::unique_ptr<Shapes> results;

  virtual bool IsScalar(size_t i) { return !values.at(i).is_tensor; }
  virtual size_t Count() { return values.size(); }
  virtual bool Bool(size_t i) { return one<int64_t>(values.at(i)); }
  virtual int64_t Int(size_t i) { return one<int64_t>(values.at(i)); }
  virtual double Float(size_t i) { return one<double>(values.at(i)); }
  virtual string Str(size_t i) { return has_other_strings ? (fail(kOtherStrings, ""), "") : text(values.at(i)); }
  virtual vector<int64_t> Ints(size_t i) { return all<int64_t>(values.at(i)); }
  virtual vector<double> Floats(size_t i) { return all<double>(values.at(i)); }
  virtual Rows<int64_t> IntRows(size_t i) { return rows<int64_t>(values.at(i)); }
  virtual Rows<double> FloatRows(size_t i) { return rows<double>(values.at(i)); }
  virtual int TypeId(size_t i) { return values.at(i).type_id; }
  virtual std::optional<Layout> LayoutOf(size_t i) {
    const Value &x = values.at(i);
    if (x.rank < 0) return std::nullopt;
    return Layout{{x.strides, x.strides + x.rank}, size_t(x.offset)};
  }
  virtual Shapes *GetShapes() { return results.get(); }
  virtual void SetShapes(std::unique_ptr<Shapes> shapes) { results = std::move(shapes); }
};

using Init = int(int *, int64_t **, const char **, Host *);
using Kernel = int(int, void **, int *, int64_t **, const char **, void *, Host *);
}  // namespace

extern "C" {
Host *opvm_aot(const Value *values, int count) {
  auto *host = new Aot;
  host->values.assign(values, values + count);
  return host;
}

Host *opvm_plugin(const Value *values, int count, bool has_other_strings) {
  auto *host = new Plugin;
  host->values.assign(values, values + count);
  host->has_other_strings = has_other_strings;
  return host;
}

void opvm_delete(Host *host) { delete host; }

int opvm_init(Init *init, int *ranks, int64_t **shapes, const char **dtypes, Host *host) {
  return guarded([&] { return init(ranks, shapes, dtypes, host); });
}

int opvm_call(Kernel *kernel, int count, void **params, int *ranks, int64_t **shapes, const char **dtypes, Host *host) {
  return guarded([&] { return kernel(count, params, ranks, shapes, dtypes, nullptr, host); });
}

const char *opvm_trouble(int *kind) { return *kind = trouble, cause.c_str(); }

const size_t *opvm_workspaces(Host *host, int *count) { return *count = host->workspaces.size(), host->workspaces.data(); }

// The shape that a plugin has given to a result and marked as calculated, or a rank of -1.
const int64_t *opvm_shape(Plugin *host, int i, int *rank) {
  *rank = -1;
  if (!host->results || size_t(i) >= host->results->shapes.size()) return nullptr;
  if (auto &known = host->results->are_known; size_t(i) >= known.size() || !known[i]) return nullptr;
  return *rank = host->results->shapes[i].size(), host->results->shapes[i].data();
}
}
