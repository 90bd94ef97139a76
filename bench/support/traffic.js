// Both ends of the traffic of bench/network-policy.ts, which runs this in pods' networks.
//
//   node traffic.js serve PORT
//   node traffic.js stream|exchanges|connections PORT ADDRESS SECONDS   prints the rate
//   node traffic.js until-silent PORT ADDRESS                           prints when the first and the last answer came
import { once } from "node:events";
import { connect, createServer } from "node:net";

const [work, port, host, seconds] = process.argv.slice(2);
const MEBIBYTE = Buffer.alloc(1 << 20);
const SILENCE_MS = 1000;

const open = () => connect({ host, port: Number(port), noDelay: true });

function exchange(socket) {
  socket.write("?");
  return once(socket, "data");
}

async function printRate(step) {
  const start = performance.now();
  let steps = 0;
  for (; performance.now() - start < seconds * 1000; steps++) await step();
  console.log((1000 * steps) / (performance.now() - start));
  process.exit();
}

const WORK = {
  serve() {
    const answer = (socket) => socket.on("error", () => {}).on("data", (data) => data[0] && socket.write("!"));
    createServer({ noDelay: true }, answer).listen(Number(port), () => console.log("listening"));
    process.stdin.on("end", () => process.exit()).resume();
  },
  stream(socket = open()) {
    return printRate(() => new Promise((resolve) => socket.write(MEBIBYTE, resolve)));
  },
  exchanges(socket = open()) {
    return printRate(() => exchange(socket));
  },
  connections() {
    // A reset leaves no socket in TIME_WAIT, so the ports do not run out.
    return printRate((socket = open()) => exchange(socket).then(() => socket.resetAndDestroy()));
  },
  async "until-silent"(socket = open()) {
    await exchange(socket);
    let answeredAt = Date.now();
    console.log(answeredAt);
    socket.setTimeout(SILENCE_MS, () => {
      console.log(answeredAt);
      process.exit();
    });
    for (const deadline = answeredAt + 30_000; answeredAt < deadline; answeredAt = Date.now()) await exchange(socket);
    socket.end();
  },
};

await WORK[work]();
