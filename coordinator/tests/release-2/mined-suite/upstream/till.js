exports.net = (gross) => gross - 1;
