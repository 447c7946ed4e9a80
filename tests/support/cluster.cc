#include "tests/support/cluster.h"

#include <libpq-fe.h>
#include <pwd.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <random>
#include <stdexcept>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tests/support/eventually.h"

namespace wary {
namespace {

std::string Secret() {
  std::random_device random;
  return absl::StrCat("secret-", random(), "-", random(), "-", random());
}

void Insist(bool done, const Process& process) {
  if (!done) throw std::runtime_error("a process did not start: " + process.Log());
}

}  // namespace

PostgresProcess::PostgresProcess(bool sync) : sync_(sync), password_(Secret()) {
  const std::string password_file = WriteFile(directory() / "password", password_);
  if (const passwd* nobody = getpwnam("nobody"); geteuid() == 0 && nobody != nullptr) {
    Insist(chown((directory() / "").c_str(), nobody->pw_uid, nobody->pw_gid) == 0 &&
               chown(password_file.c_str(), nobody->pw_uid, nobody->pw_gid) == 0,
           *this);
  }
  Spawn(Command("initdb", {"--no-sync", "--no-locale", "--encoding=UTF8", "--username=wary",
                           "--auth=scram-sha-256", "--pwfile=" + password_file}));
  Insist(Stop(0) == 0, *this);
  Start();
}

PostgresProcess::~PostgresProcess() {
  Signal(SIGCONT);
  Stop(SIGQUIT);
}

PostgresProcess& PostgresProcess::Shared() {
  static PostgresProcess shared;
  return shared;
}

// PostgreSQL refuses to run as root. Dying by SIGQUIT, it takes its children with it.
std::vector<std::string> PostgresProcess::Command(const std::string& program,
                                                  const std::vector<std::string>& arguments) const {
  std::vector<std::string> words = {"setpriv", "--pdeathsig=QUIT"};
  if (geteuid() == 0) {
    words.insert(words.end(), {"--reuid=nobody", "--regid=nogroup", "--clear-groups"});
  }
  words.insert(words.end(), {WARY_POSTGRES_DIR "/" + program, "-D", directory() / "data"});
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

void PostgresProcess::Start() {
  Spawn(Command("postgres", {"-h", "127.0.0.1", "-p", address_.substr(address_.find(':') + 1), "-k",
                             "", sync_ ? "--fsync=on" : "--fsync=off"}));
  Insist(Eventually([&] { return PQping(Url("postgres").c_str()) == PQPING_OK; }), *this);
}

void PostgresProcess::Signal(int signal) const {
  if (pid() == 0) return;
  kill(pid(), signal);
  for (const pid_t child : Children()) kill(child, signal);
}

std::string PostgresProcess::NewDatabase() {
  const std::string name = absl::StrCat("test", ++databases_);
  Query(Url("postgres"), "CREATE DATABASE " + name);
  return Url(name);
}

std::string PostgresProcess::Url(const std::string& database) const {
  return absl::StrCat("postgresql://wary:", password_, "@", address_, "/", database);
}

std::string Query(const std::string& url, const std::string& sql) {
  const std::unique_ptr<PGconn, void (*)(PGconn*)> connection(PQconnectdb(url.c_str()), PQfinish);
  const std::unique_ptr<PGresult, void (*)(PGresult*)> result(PQexec(connection.get(), sql.c_str()),
                                                              PQclear);
  if (PQresultStatus(result.get()) == PGRES_FATAL_ERROR) {
    throw std::runtime_error(PQerrorMessage(connection.get()));
  }
  return PQntuples(result.get()) > 0 ? PQgetvalue(result.get(), 0, 0) : "";
}

Cluster::Cluster(const std::vector<std::string>& flags, PostgresProcess& postgres)
    : url_(postgres.NewDatabase()) {
  const std::string certificate = MakeCertificate(proxy_.directory() / "cert");
  options_ = {.server = FreeAddress(),
              .tls_ca_file = certificate,
              .token_file = WriteFile(proxy_.directory() / "token", Secret())};
  std::vector<std::string> all_flags = {"--store=" + url_, "--tls_cert=" + certificate,
                                        "--tls_key=" + certificate + ".key",
                                        "--token_file=" + options_.token_file};
  all_flags.insert(all_flags.end(), flags.begin(), flags.end());
  std::vector<std::string> words = {"env",
                                    absl::StrCat("PATH=", std::getenv("PATH"), ":/usr/sbin"),
                                    "WARY_LISTEN=" + options_.server,
                                    "WARY_CERT=" + certificate,
                                    "WARY_CA=" + certificate,
                                    "WARY_REPLICA_NAME=localhost"};
  for (int i = 1; i <= kReplicas; ++i) {
    ServerProcess& replica = replicas_.emplace_back(all_flags);
    Insist(replica.Start().ok(), replica);
    words.push_back(absl::StrCat("WARY_REPLICA_", i, "=", replica.address()));
  }
  words.insert(words.end(), {"haproxy", "-db", "-f", WARY_PROXY_CONFIG});
  proxy_.Spawn(words);
  Insist(Eventually([&] { return Connect().CheckHealth().ok(); }), proxy_);
}

Client Cluster::Connect() const { return Client::Connect(options_).value(); }

void Cluster::Restart(int replica) {
  Insist(replicas_[replica].Start().ok(), replicas_[replica]);
  const std::string name = absl::StrCat("replica-", replica + 1, " is ");
  const auto routed = [&] {
    const std::string log = proxy_.Log();
    const std::size_t last = log.rfind(name);
    return last == std::string::npos || absl::StartsWith(log.substr(last + name.size()), "UP");
  };
  Insist(Eventually(routed), proxy_);
}

int Cluster::Holder(const std::string& id) const {
  const std::string term =
      Query(url_, absl::StrCat("SELECT holder FROM wary_sessions WHERE id = '\\x",
                               absl::BytesToHexString(id), "'"));
  for (int i = 0; i < kReplicas; ++i) {
    if (absl::StrContains(replicas_[i].Log(), "lease_granted term=\"" + term + '"')) return i;
  }
  return -1;
}

std::string Cluster::Logs() const {
  std::string logs = proxy_.Log();
  for (const ServerProcess& replica : replicas_) absl::StrAppend(&logs, "\n", replica.Log());
  return logs;
}

}  // namespace wary
