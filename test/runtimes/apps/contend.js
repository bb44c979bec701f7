// Ten calls wait for one lock, with garbage collected under them. Prints their counts, and then has nothing to do.
import { countUp, locks } from "./store.js";

const collecting = setInterval(gc, 100);
const counts = await Promise.all(Array.from({ length: 10 }, () => locks.run("k", countUp)));
clearInterval(collecting);
console.log(counts.sort((a, b) => a - b).join());
