// The built-in plants. docs/benchmarks.md gives their equations and sources.

#ifndef WARY_CLIENT_PLANTS_CATALOGUE_H_
#define WARY_CLIENT_PLANTS_CATALOGUE_H_

#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/plants/plant.h"

namespace wary {

struct CatalogueEntry {
  std::string_view name;
  std::string_view summary;
  Plant (*make)();
  Plant (*draw)(std::uint64_t seed) = nullptr;  // Instead, where the seed has a say.
};

// Every plant but the random linear ones and the process loops.
std::span<const CatalogueEntry> Catalogue();

// A plant of the catalogue, a loop that FindLoop() knows, or "random-NxM" with N states and M
// actions, drawn from the seed.
// Fails with INVALID_ARGUMENT on any other name, and where no draw of that size is well behaved.
absl::StatusOr<Plant> MakePlant(std::string_view name, std::uint64_t seed = 0);

}  // namespace wary

#endif  // WARY_CLIENT_PLANTS_CATALOGUE_H_
