// Any requests to a sound session: it keeps the rules, and its snapshot still restores exactly.

#include "tests/fuzz/fuzz_input.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using wary::Session;
  wary::FuzzInput input(data, size);
  const auto session = Session::Create(input.SoundConfig()).value();
  input.Exercise(*session, 60);
  const auto copy = Session::Restore(session->Save());
  wary::Require(copy.ok(), copy.status().ToString());
  wary::Require(wary::Saved(**copy) == wary::Saved(*session), "a snapshot restores exactly");
  return 0;
}
