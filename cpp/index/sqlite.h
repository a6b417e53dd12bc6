// SQLite's handles as objects. An SQLite error becomes an Error of kind kQuery.
#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

namespace pagerecord {

struct Blob {
  std::string bytes;
};
using SqlValue = std::variant<std::monostate, int64_t, double, std::string, Blob>;

// A name as an identifier, whatever it contains.
std::string QuoteName(std::string_view name);

// Exceptions cannot pass through SQLite. A callback runs its body here, which keeps the exception and
// returns an error code; the call that entered SQLite on this thread then rethrows it.
void KeepCallbackException();
template <typename Body>
int GuardCallback(const Body& body) noexcept {
  try {
    body();
    return SQLITE_OK;
  } catch (...) {
    KeepCallbackException();
    return SQLITE_IOERR;
  }
}

// One thread at a time.
class Connection {
 public:
  // `vfs` may be null, for the default.
  Connection(const std::string& name, int flags, const char* vfs);

  sqlite3* handle() const { return handle_.get(); }
  void Execute(const std::string& sql) const;
  // Throws unless `code` means success.
  void Check(int code) const;

 private:
  struct Close {
    void operator()(sqlite3* handle) const { sqlite3_close_v2(handle); }
  };
  std::unique_ptr<sqlite3, Close> handle_;
};

// The connection must outlive it.
class Statement {
 public:
  // `sql` is exactly one statement.
  Statement(const Connection& connection, const std::string& sql);

  sqlite3_stmt* handle() const { return handle_.get(); }

  // Rewinds the statement and binds its parameters, in order.
  template <typename Values>
  Statement& Start(const Values& values) {
    sqlite3_reset(handle());
    int position = 0;
    for (const SqlValue& value : values) Bind(++position, value);
    return *this;
  }
  Statement& Start(std::initializer_list<SqlValue> values) { return Start<decltype(values)>(values); }

  // Whether there is another row.
  bool Step();
  int64_t Integer(int column) const { return sqlite3_column_int64(handle(), column); }
  SqlValue Value(int column) const;

 private:
  void Bind(int position, const SqlValue& value);

  struct Finalize {
    void operator()(sqlite3_stmt* handle) const { sqlite3_finalize(handle); }
  };
  const Connection* connection_;
  std::unique_ptr<sqlite3_stmt, Finalize> handle_;
};

SqlValue CopyValue(sqlite3_value* value);
void SetResult(sqlite3_context* context, const SqlValue& value);

}  // namespace pagerecord
