#include "server/storage/postgres_connection.h"

#include <endian.h>
#include <openssl/ssl.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/status_macros.h"

namespace wary::postgres {
namespace {

// From the catalogue pg_type, whose header only the server's package has.
constexpr Oid kBytea = 17;
constexpr Oid kBigint = 20;
constexpr Oid kByteaArray = 1001;
constexpr Oid kBigintArray = 1016;
constexpr int kBinary = 1;

// Whatever the database's defaults are, a commit must be durable, on any synchronous standby too:
// one that is lost can undo a fence. Only remote_apply promises more than "on".
constexpr const char* kSessionSettings = R"sql(
  SET default_transaction_isolation = 'read committed';
  SELECT set_config('synchronous_commit', 'on', false)
  WHERE current_setting('synchronous_commit') <> 'remote_apply';
)sql";

template <typename Integer>
void AppendRaw(Integer value, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

absl::Status Failure(absl::StatusCode code, std::string cause) {
  absl::RemoveExtraAsciiWhitespace(&cause);
  std::ranges::replace_if(cause, absl::ascii_iscntrl, ' ');
  return {code, "storage failed: PostgreSQL: " + cause};
}

absl::Status Check(const PGresult* result) {
  if (PQresultStatus(result) != PGRES_FATAL_ERROR) return absl::OkStatus();
  const char* state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  if (state == nullptr) {
    return Failure(absl::StatusCode::kUnavailable, PQresultErrorMessage(result));
  }
  const bool full = std::string_view(state) == "53100";
  const bool corrupt = std::string_view(state) == "XX001";
  return Failure(full      ? absl::StatusCode::kResourceExhausted
                 : corrupt ? absl::StatusCode::kDataLoss
                           : absl::StatusCode::kUnavailable,
                 PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
}

}  // namespace

absl::Status CheckUrl(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options(
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  bool sound =
      options && (absl::StartsWith(url, "postgresql://") || absl::StartsWith(url, "postgres://"));
  // A password with a bare / or @ spills into these, and libpq's errors would quote them.
  for (const PQconninfoOption* option = options.get(); sound && option->keyword; ++option) {
    const std::string_view name = option->keyword;
    if (option->val == nullptr || (name != "host" && name != "port" && name != "dbname")) continue;
    sound = !absl::StrContains(option->val, '@');
  }
  if (sound) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "the store must be a URL such as postgresql://USER@HOST:PORT/DATABASE, with special "
      "characters "
      "percent-encoded and only options that libpq knows");
}

Parameter::Parameter(const std::string& value) : type(kBytea), bytes(value) {}

Parameter::Parameter(std::int64_t value) : type(kBigint) { AppendRaw(htobe64(value), bytes); }

void Parameter::Append(const Parameter& element, std::size_t count) {
  if (bytes.empty()) {
    type = element.type == kBytea ? kByteaArray : kBigintArray;
    // Dimensions, whether any is null, their type, their count, and the first index.
    for (const Oid field : {1U, 0U, element.type, static_cast<Oid>(count), 1U}) {
      AppendRaw(htobe32(field), bytes);
    }
  }
  AppendRaw(htobe32(element.bytes.size()), bytes);
  bytes += element.bytes;
}

std::string Rows::Bytes(int row, int column) const {
  const char* data = PQgetvalue(get(), row, column);
  return {data, data + PQgetlength(get(), row, column)};
}

std::int64_t Rows::Number(int row, int column) const {
  std::uint64_t value = 0;
  Bytes(row, column).copy(reinterpret_cast<char*>(&value), sizeof value);
  return static_cast<std::int64_t>(be64toh(value));
}

absl::StatusOr<Rows> Connection::Run(const char* sql, std::initializer_list<Parameter> parameters) {
  WARY_RETURN_IF_ERROR(Connect());
  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> lengths;
  for (const Parameter& parameter : parameters) {
    types.push_back(parameter.type);
    values.push_back(parameter.bytes.data());
    lengths.push_back(static_cast<int>(parameter.bytes.size()));
  }
  const std::vector<int> formats(parameters.size(), kBinary);
  return Finish(PQsendQueryParams(connection_.get(), sql, static_cast<int>(parameters.size()),
                                  types.data(), values.data(), lengths.data(), formats.data(),
                                  kBinary) != 0);
}

bool Connection::AwaitNotification(const std::string& payload, Clock::time_point deadline) {
  while (connection_) {
    bool found = false;
    while (PGnotify* notification = PQnotifies(connection_.get())) {
      found = found || notification->extra == payload;
      PQfreemem(notification);
    }
    if (found || Clock::now() >= deadline || !Poll(POLLIN, deadline - Clock::now())) return found;
    if (PQconsumeInput(connection_.get()) == 0) connection_.reset();
  }
  std::this_thread::sleep_until(deadline);
  return false;
}

absl::Status Connection::Connect() {
  // The database may have closed the connection while it was idle.
  while (connection_ && Poll(POLLIN, {})) {
    if (PQconsumeInput(connection_.get()) == 0) connection_.reset();
  }
  if (connection_) return absl::OkStatus();
  // The URL comes last, so its options win.
  const std::array<const char*, 8> names = {"fallback_application_name",
                                            "connect_timeout",
                                            "tcp_user_timeout",
                                            "keepalives_idle",
                                            "keepalives_interval",
                                            "target_session_attrs",
                                            "dbname"};
  const std::array<const char*, 8> values = {"wary-server", "2",          "5000",      "2",
                                             "1",           "read-write", url_.c_str()};
  connection_.reset(PQconnectdbParams(names.data(), values.data(), /*expand_dbname=*/1));
  if (PQstatus(connection_.get()) != CONNECTION_OK) return Drop(PQerrorMessage(connection_.get()));
  PQsetnonblocking(connection_.get(), 1);
  // libpq would print them among the structured logs.
  PQsetNoticeProcessor(connection_.get(), [](void*, const char*) {}, nullptr);
  return Finish(PQsendQuery(connection_.get(), (kSessionSettings + setup_).c_str()) != 0).status();
}

absl::StatusOr<Rows> Connection::Finish(bool sent) {
  PGconn* const connection = connection_.get();
  if (!sent) return Drop(PQerrorMessage(connection));
  for (Rows last(nullptr);;) {
    for (int unsent = PQflush(connection); unsent != 0 || PQisBusy(connection) != 0;
         unsent = PQflush(connection)) {
      if (unsent >= 0 && !Poll(unsent == 0 ? POLLIN : POLLIN | POLLOUT, patience_)) {
        return Drop("it did not answer in time");
      }
      if (unsent < 0 || PQconsumeInput(connection) == 0) return Drop(PQerrorMessage(connection));
    }
    Rows next(PQgetResult(connection));
    if (next.get() == nullptr) return last;  // Only now has the transaction committed.
    if (absl::Status status = Check(next.get()); !status.ok()) {
      connection_.reset();  // The next one may find a new primary.
      return status;
    }
    last = std::move(next);
  }
}

bool Connection::Poll(int events, Clock::duration timeout) const {
  // libpq may read only part of a TLS record. The rest then waits in OpenSSL, not in the socket.
  const auto* tls = static_cast<const SSL*>(PQsslStruct(connection_.get(), "OpenSSL"));
  if (tls != nullptr && SSL_pending(tls) > 0) return true;
  pollfd socket{PQsocket(connection_.get()), static_cast<decltype(pollfd::events)>(events), 0};
  const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(timeout).count();
  return poll(&socket, 1, static_cast<int>(std::max<std::int64_t>(milliseconds, 0))) > 0;
}

absl::Status Connection::Drop(const char* cause) {
  absl::Status status = Failure(absl::StatusCode::kUnavailable, cause);
  connection_.reset();
  return status;
}

}  // namespace wary::postgres
