export default {
  test: {
    include: ['test/**/*.test.ts'],
    // Every test has its own data file and port, so one shared worker is enough.
    pool: 'threads',
    isolate: false,
    fileParallelism: false,
  },
};
