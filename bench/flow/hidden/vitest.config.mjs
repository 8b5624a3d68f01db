export default {
  root: '/repo',
  test: {
    dir: '/hidden',
    pool: 'threads',
    cache: false,
    // Generous, so that a busy machine never turns into a failed requirement.
    testTimeout: 60_000,
  },
};
