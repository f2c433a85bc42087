// Preloaded into a server that would listen on every interface: it listens on a
// free loopback port instead, and prints that port.
import { Server } from "node:net";

const listen = Server.prototype.listen;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => console.log(`port ${this.address().port}`));
};
