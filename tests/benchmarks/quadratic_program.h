// A sparse convex quadratic or linear program, solved by a primal-dual interior-point method. It is
// an oracle: it shares nothing with the core's solvers.

#ifndef WARY_TESTS_BENCHMARKS_QUADRATIC_PROGRAM_H_
#define WARY_TESTS_BENCHMARKS_QUADRATIC_PROGRAM_H_

#include <optional>
#include <vector>

#include "core/algebra.h"

namespace wary::bench {

class QuadraticProgram {
 public:
  struct Term {
    Index variable;
    double factor = 1;
  };
  using Sum = std::vector<Term>;

  // Returns the index of the first.
  Index AddVariables(Index count);
  // matrix.row(row) times the variables from `first` on.
  static Sum Product(const Matrix& matrix, Index row, Index first);

  void AddPrice(Index variable, double price) { prices_[variable] += price; }
  // Adds zᵀ form z to the cost, where z is these variables and then 1. The form is symmetric.
  void AddForm(const std::vector<Index>& variables, const Matrix& form);
  // Adds weight × (the distance of the sum from [min, max])² to the cost.
  void AddBand(Sum sum, double min, double max, double weight);
  // Either side may be infinite, and they may be equal.
  void Constrain(const Sum& sum, double min, double max);

  // The variables at the least cost, or none if the method did not converge, as it will not for
  // constraints that conflict.
  std::optional<Vector> Solve() const;

 private:
  struct Row {
    Sum sum;
    double side;
  };
  struct Entry {
    Index row, column;
    double value;
  };

  std::vector<double> prices_;
  std::vector<Entry> hessian_;
  std::vector<Row> equal_, at_most_;
};

}  // namespace wary::bench

#endif  // WARY_TESTS_BENCHMARKS_QUADRATIC_PROGRAM_H_
