#pragma once

#include <gmock/gmock.h>

#include "coordination/base/result.hpp"

namespace tanist {

/// Empty on success, so that a failed expectation shows the error.
template <class T>
std::string error_of(const Result<T>& result) {
  return result ? "" : result.error().message;
}

}  // namespace tanist

#define ASSERT_OK(result) ASSERT_EQ(::tanist::error_of(result), "")
#define EXPECT_ERROR(result, text) \
  EXPECT_THAT(::tanist::error_of(result), ::testing::HasSubstr(text))
