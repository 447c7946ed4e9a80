// Stands in for a real plant in the examples: an oven that takes 1,000 W to hold 450 K.

#ifndef WARY_DOCS_EXAMPLES_OVEN_H_
#define WARY_DOCS_EXAMPLES_OVEN_H_

#include <cmath>
#include <iostream>
#include <random>
#include <vector>

class Oven {
 public:
  std::vector<double> Measure() const { return {kelvin_}; }

  void Actuate(const std::vector<double>& watts) {
    kelvin_ += 0.003 * watts[0] - 0.02 * (kelvin_ - 300) + noise_(random_);
  }

  // Prints the temperature, and returns the example's exit code.
  int Verdict() const {
    std::cout << "The oven is at " << kelvin_ << " K\n";
    return std::abs(kelvin_ - 450) < 2 ? 0 : 1;
  }

 private:
  double kelvin_ = 430;
  std::mt19937 random_{1};
  std::normal_distribution<double> noise_{0, 0.1};
};

#endif  // WARY_DOCS_EXAMPLES_OVEN_H_
