// One connection to PostgreSQL, on which no call waits for ever.

#ifndef WARY_SERVER_STORAGE_POSTGRES_CONNECTION_H_
#define WARY_SERVER_STORAGE_POSTGRES_CONNECTION_H_

#include <libpq-fe.h>

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/ops/clock.h"

namespace wary::postgres {

// INVALID_ARGUMENT unless libpq would read the URL as meant. No error repeats any of it.
absl::Status CheckUrl(const std::string& url);

// A bound value in binary form: a bytea, a bigint, or an array of either.
struct Parameter {
  // NOLINTBEGIN(google-explicit-constructor): a statement's values are listed as they are.
  Parameter(const std::string& value);
  Parameter(std::int64_t value);
  // NOLINTEND(google-explicit-constructor)
  // One element for each item of a range that is not empty.
  template <typename Range, typename Projection>
  Parameter(const Range& items, Projection element) {
    for (const auto& item : items) Append(element(item), std::size(items));
  }

  Oid type = 0;
  std::string bytes;

 private:
  void Append(const Parameter& element, std::size_t count);
};

class Rows {
 public:
  explicit Rows(PGresult* result) : result_(result, PQclear) {}

  int size() const { return PQntuples(result_.get()); }
  bool IsNull(int row, int column) const { return PQgetisnull(result_.get(), row, column) != 0; }
  std::string Bytes(int row, int column) const;
  // Of a bigint column. 0 for null.
  std::int64_t Number(int row, int column) const;
  const PGresult* get() const { return result_.get(); }

 private:
  std::unique_ptr<PGresult, void (*)(PGresult*)> result_;
};

// Connects on first use, and again after any failure, to the first of the URL's hosts that takes
// writes. Not thread-safe.
class Connection {
 public:
  // Fails a call once the database has been silent for `patience`. Runs `setup` on connecting.
  Connection(std::string url, Clock::duration patience, std::string setup)
      : url_(std::move(url)), patience_(patience), setup_(std::move(setup)) {}

  // Runs one statement as a transaction of its own, so a paused caller holds no lock. `sql` is a
  // literal: values reach the database only as parameters.
  absl::StatusOr<Rows> Run(const char* sql, std::initializer_list<Parameter> parameters = {});
  // Waits until the deadline for a notification with this payload, and returns whether one came.
  bool AwaitNotification(const std::string& payload, Clock::time_point deadline);

 private:
  absl::Status Connect();
  absl::StatusOr<Rows> Finish(bool sent);
  bool Poll(int events, Clock::duration timeout) const;
  absl::Status Drop(const char* cause);

  const std::string url_;
  const Clock::duration patience_;
  const std::string setup_;
  std::unique_ptr<PGconn, void (*)(PGconn*)> connection_{nullptr, PQfinish};
};

}  // namespace wary::postgres

#endif  // WARY_SERVER_STORAGE_POSTGRES_CONNECTION_H_
