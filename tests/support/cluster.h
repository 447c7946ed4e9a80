// Real PostgreSQL, HAProxy and replicas on loopback. Whatever cannot start throws, with its log.

#ifndef WARY_TESTS_SUPPORT_CLUSTER_H_
#define WARY_TESTS_SUPPORT_CLUSTER_H_

#include <deque>
#include <string>
#include <vector>

#include "tests/support/server_process.h"

namespace wary {

// A running PostgreSQL server. Stop(SIGQUIT) is a crash.
class PostgresProcess : public Process {
 public:
  // Without `sync` it never waits for the disk, which matters only if the machine itself fails.
  explicit PostgresProcess(bool sync = false);
  ~PostgresProcess();

  // One for all the tests of a program, because it takes a second to set up.
  static PostgresProcess& Shared();

  // After Stop(), starts it again on the same port and data.
  void Start();
  // To each of its processes.
  void Signal(int signal) const;

  // Returns its URL, which holds password().
  std::string NewDatabase();
  const std::string& password() const { return password_; }

 private:
  std::vector<std::string> Command(const std::string& program,
                                   const std::vector<std::string>& arguments) const;
  std::string Url(const std::string& database) const;

  const bool sync_;
  const std::string address_ = FreeAddress();
  const std::string password_;
  int databases_ = 0;
};

// Returns the first value of the last statement's result, or nothing.
std::string Query(const std::string& url, const std::string& sql);

// Three replicas with TLS and a token, on a new database, behind docker/haproxy.cfg.
class Cluster {
 public:
  static constexpr int kReplicas = 3;

  explicit Cluster(const std::vector<std::string>& flags = {},
                   PostgresProcess& postgres = PostgresProcess::Shared());

  // A client with a connection of its own, to the proxy or straight to a replica.
  Client Connect() const;
  Client Connect(int replica) const { return replicas_[replica].Connect(options_); }
  // Starts a replica that has stopped, and waits until the proxy routes to it.
  void Restart(int replica);
  // Which replica holds the session, or -1.
  int Holder(const std::string& id) const;

  ServerProcess& replica(int index) { return replicas_[index]; }
  const Process& proxy() const { return proxy_; }
  const ClientOptions& options() const { return options_; }
  const std::string& url() const { return url_; }
  std::string Logs() const;

 private:
  const std::string url_;
  ClientOptions options_;
  Process proxy_;
  std::deque<ServerProcess> replicas_;
};

}  // namespace wary

#endif  // WARY_TESTS_SUPPORT_CLUSTER_H_
