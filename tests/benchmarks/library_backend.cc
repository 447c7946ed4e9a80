#include <ctime>

#include "client/plants/library_session.h"
#include "tests/benchmarks/backend.h"

namespace wary::bench {
namespace {

class Library : public Backend {
 public:
  std::unique_ptr<Session> Open(const Config& config) override {
    return std::make_unique<plants::LibrarySession>(Require(Controller::Create(config)));
  }
  double CpuSeconds() const override { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }
};

}  // namespace

std::unique_ptr<Backend> LibraryBackend() { return std::make_unique<Library>(); }

}  // namespace wary::bench
