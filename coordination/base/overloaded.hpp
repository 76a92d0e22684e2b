#pragma once

namespace tanist {

/// Joins lambdas into one visitor for `std::visit`.
template <class... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};

template <class... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

}  // namespace tanist
