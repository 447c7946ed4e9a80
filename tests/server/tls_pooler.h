// Stands in for a connection pooler that ends TLS: it talks to PostgreSQL in the clear, and passes
// replies on in records as large as TLS allows, which PostgreSQL itself never sends.

#ifndef WARY_TESTS_SERVER_TLS_POOLER_H_
#define WARY_TESTS_SERVER_TLS_POOLER_H_

#include <netinet/in.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>

#include "tests/support/process.h"

namespace wary {

// Serves one connection, on loopback.
class TlsPooler {
 public:
  explicit TlsPooler(int database_port) {
    std::signal(SIGPIPE, SIG_IGN);
    const std::string certificate = MakeCertificate(directory_ / "cert");
    sockaddr_in own = Loopback(0);
    sockaddr_in database = Loopback(database_port);
    socklen_t size = sizeof own;
    if (SSL_CTX_use_certificate_chain_file(context_.get(), certificate.c_str()) != 1 ||
        SSL_CTX_use_PrivateKey_file(context_.get(), (certificate + ".key").c_str(),
                                    SSL_FILETYPE_PEM) != 1 ||
        bind(listener_, Generic(own), size) != 0 || listen(listener_, 1) != 0 ||
        getsockname(listener_, Generic(own), &size) != 0 ||
        connect(database_, Generic(database), size) != 0) {
      throw std::runtime_error("the pooler did not start");
    }
    port_ = ntohs(own.sin_port);
    thread_ = std::thread([this] { Serve(); });
  }
  TlsPooler(const TlsPooler&) = delete;
  TlsPooler& operator=(const TlsPooler&) = delete;
  ~TlsPooler() {
    for (const int socket : {listener_, database_}) shutdown(socket, SHUT_RDWR);
    thread_.join();
    for (const int socket : {listener_, database_}) close(socket);
  }

  int port() const { return port_; }

 private:
  static sockaddr_in Loopback(int port) {
    return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  }
  static sockaddr* Generic(sockaddr_in& address) { return reinterpret_cast<sockaddr*>(&address); }

  void Serve() {
    const int client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
    const std::unique_ptr<SSL, void (*)(SSL*)> tls(SSL_new(context_.get()), SSL_free);
    // The client asks for TLS in eight bytes, and "S" agrees.
    bool open = recv(client, buffer_.data(), 8, MSG_WAITALL) == 8 && write(client, "S", 1) == 1 &&
                SSL_set_fd(tls.get(), client) == 1 && SSL_accept(tls.get()) == 1;
    std::array<pollfd, 2> ends = {{{client, POLLIN, 0}, {database_, POLLIN, 0}}};
    while (open && poll(ends.data(), ends.size(), -1) > 0) {
      open = ends[0].revents != 0 ? PassRequest(tls.get()) : PassReply(tls.get());
    }
    close(client);
  }

  bool PassRequest(SSL* tls) {
    const int size = SSL_read(tls, buffer_.data(), static_cast<int>(buffer_.size()));
    return size > 0 && write(database_, buffer_.data(), size) == size;
  }

  // Gathers until the database pauses.
  bool PassReply(SSL* tls) {
    std::string reply;
    for (pollfd more{database_, POLLIN, 0}; poll(&more, 1, 5) > 0;) {
      const ssize_t size = read(database_, buffer_.data(), buffer_.size());
      if (size <= 0) return false;
      reply.append(buffer_.data(), size);
    }
    return SSL_write(tls, reply.data(), static_cast<int>(reply.size())) > 0;
  }

  TempDir directory_;
  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context_{SSL_CTX_new(TLS_server_method()),
                                                        SSL_CTX_free};
  int listener_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  int database_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  int port_ = 0;
  std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> buffer_{};
  std::thread thread_;
};

}  // namespace wary

#endif  // WARY_TESTS_SERVER_TLS_POOLER_H_
