// The server's settings. Each is the command-line flag of the same name.

#ifndef WARY_SERVER_OPS_OPTIONS_H_
#define WARY_SERVER_OPS_OPTIONS_H_

#include <cstdint>
#include <string>

namespace wary {

struct AccessOptions {
  std::string listen = "127.0.0.1:50051";
  std::string tls_cert;
  std::string tls_key;
  std::string tls_client_ca;
  std::string token_file;
  bool insecure = false;
  std::string metrics_listen;  // Empty: no metrics.
  bool public_metrics = false;
};

struct Limits {
  std::int64_t max_sessions = 100'000;
  std::int64_t max_memory_mb = 4096;
  int max_streams = 10'000;
  double idle_seconds = 600;
};

struct ServerOptions {
  AccessOptions access;
  Limits limits;
  std::string data_dir;
  std::string store;  // Empty: SQLite, in data_dir.
  double lease_seconds = 2;
  double drain_seconds = 0;
};

}  // namespace wary

#endif  // WARY_SERVER_OPS_OPTIONS_H_
