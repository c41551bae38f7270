// Spends its time in one JavaScript function.
function hotFunction(seed) {
  for (let i = 0; i < 5e6; i++) seed = (Math.imul(seed, 31) + i) | 0;
  return seed;
}

function outerFunction() {
  const end = process.cpuUsage().user + 400000;
  while (process.cpuUsage().user < end) hotFunction(1);
}

outerFunction();
