// The example declares the tests of this file.
import "../../examples/vitest/expiry.test.js";
