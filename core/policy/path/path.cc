#include "core/policy/path/path.h"

#include "core/policy/path/tuning.h"

namespace wary {

Path::Path(Index states, Index actions)
    : centres(Matrix::Zero(states, kLongest + 1)),
      laws(actions, (states + 1) * kLongest),
      costs(Vector::Zero(kLongest + 1)),
      damping(kFirstDamping) {}

void Path::Assign(const Path& other) {
  length = other.length;
  const Index columns = length * (centres.rows() + 1);
  centres.leftCols(length + 1) = other.centres.leftCols(length + 1);
  laws.leftCols(columns) = other.laws.leftCols(columns);
  costs.head(length + 1) = other.costs.head(length + 1);
  cost = other.cost;
  arrives = other.arrives;
  damping = other.damping;
}

void Path::Transfer(Archive& archive) {
  archive.Count("length", length, kLongest);
  auto used_centres = centres.leftCols(length + 1);
  auto used_laws = laws.leftCols(length * (centres.rows() + 1));
  auto used_costs = costs.head(length + 1);
  archive.Array("centres", used_centres);
  archive.Array("laws", used_laws);
  archive.Array("costs", used_costs);
  archive.Number("cost", cost);
  archive.Count("arrives", arrives, true);
  archive.Number("damping", damping);
}

}  // namespace wary
