#include "index/sqlite.h"

#include <pthread.h>

#include <utility>

#include "base/error.h"

namespace pagerecord {
namespace {

thread_local std::exception_ptr callback_exception;

// SQLite's allocator has a lock that a fork would otherwise catch in another thread's hands.
void PrepareForForks() {
  static sqlite3_mutex* const allocator = [] {
    sqlite3_initialize();
    constexpr auto kLeave = [] { sqlite3_mutex_leave(allocator); };
    pthread_atfork([] { sqlite3_mutex_enter(allocator); }, kLeave, kLeave);
    return sqlite3_mutex_alloc(SQLITE_MUTEX_STATIC_MEM);
  }();
}

template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace

std::string QuoteName(std::string_view name) {
  std::string quoted = "\"";
  for (const char letter : name) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

void KeepCallbackException() {
  if (!callback_exception) callback_exception = std::current_exception();
}

Connection::Connection(const std::string& name, int flags, const char* vfs) {
  PrepareForForks();
  callback_exception = nullptr;
  sqlite3* opened = nullptr;
  const int code = sqlite3_open_v2(name.c_str(), &opened, flags | SQLITE_OPEN_NOMUTEX, vfs);
  handle_.reset(opened);
  Check(code);
  // Otherwise a misspelt "name" is taken for a string, and the query quietly matches nothing.
  sqlite3_db_config(opened, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
}

void Connection::Execute(const std::string& sql) const {
  Check(sqlite3_exec(handle(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Connection::Check(int code) const {
  if (callback_exception) std::rethrow_exception(std::exchange(callback_exception, nullptr));
  if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return;
  if (code == SQLITE_NOMEM) throw std::bad_alloc();
  if (code == SQLITE_AUTH) {
    Fail(ErrorKind::kQuery, "not allowed: a query can only read, and cannot write, attach or load anything");
  }
  Fail(ErrorKind::kQuery, sqlite3_errmsg(handle()));
}

Statement::Statement(const Connection& connection, const std::string& sql) : connection_(&connection) {
  if (sql.find('\0') != std::string::npos)
    Fail(ErrorKind::kQuery, "the SQL has a NUL; pass such text as a parameter");
  for (const char* rest = sql.c_str(); *rest != '\0';) {
    sqlite3_stmt* prepared = nullptr;
    const int code = sqlite3_prepare_v2(connection.handle(), rest, -1, &prepared, &rest);
    std::unique_ptr<sqlite3_stmt, Finalize> next(prepared);
    if (handle_ && (next || code != SQLITE_OK))
      Fail(ErrorKind::kQuery, "a query is one statement, not several");
    connection.Check(code);
    if (next) handle_ = std::move(next);
  }
  if (!handle_) Fail(ErrorKind::kQuery, "the query is empty");
}

void Statement::Bind(int position, const SqlValue& value) {
  connection_->Check(
      std::visit(Overloaded{
                     [&](std::monostate) { return sqlite3_bind_null(handle(), position); },
                     [&](int64_t number) { return sqlite3_bind_int64(handle(), position, number); },
                     [&](double number) { return sqlite3_bind_double(handle(), position, number); },
                     [&](const std::string& text) {
                       return sqlite3_bind_text64(handle(), position, text.data(), text.size(),
                                                  SQLITE_TRANSIENT, SQLITE_UTF8);
                     },
                     [&](const Blob& blob) {
                       return sqlite3_bind_blob64(handle(), position, blob.bytes.data(), blob.bytes.size(),
                                                  SQLITE_TRANSIENT);
                     },
                 },
                 value));
}

bool Statement::Step() {
  const int code = sqlite3_step(handle());
  if (code == SQLITE_ROW) return true;
  connection_->Check(code);
  return false;
}

SqlValue Statement::Value(int column) const { return CopyValue(sqlite3_column_value(handle(), column)); }

SqlValue CopyValue(sqlite3_value* value) {
  const int type = sqlite3_value_type(value);
  if (type == SQLITE_NULL) return {};
  if (type == SQLITE_INTEGER) return static_cast<int64_t>(sqlite3_value_int64(value));
  if (type == SQLITE_FLOAT) return sqlite3_value_double(value);
  const auto* data = static_cast<const char*>(sqlite3_value_blob(value));
  std::string bytes =
      data == nullptr ? "" : std::string(data, static_cast<size_t>(sqlite3_value_bytes(value)));
  if (type == SQLITE_TEXT) return bytes;
  return Blob{std::move(bytes)};
}

void SetResult(sqlite3_context* context, const SqlValue& value) {
  std::visit(Overloaded{
                 [&](std::monostate) { sqlite3_result_null(context); },
                 [&](int64_t number) { sqlite3_result_int64(context, number); },
                 [&](double number) { sqlite3_result_double(context, number); },
                 [&](const std::string& text) {
                   sqlite3_result_text64(context, text.data(), text.size(), SQLITE_TRANSIENT, SQLITE_UTF8);
                 },
                 [&](const Blob& blob) {
                   sqlite3_result_blob64(context, blob.bytes.data(), blob.bytes.size(), SQLITE_TRANSIENT);
                 },
             },
             value);
}

}  // namespace pagerecord
