// node_server.js PORT: answers HTTP until SIGTERM.

const STALL_MS = 100;

const server = require('http').createServer((request, response) => {
    if (request.url === '/block') {
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, STALL_MS);
    } else if (request.url === '/compute') {
        const end = performance.now() + STALL_MS;
        while (performance.now() < end) continue;
    }
    response.end('ok');
});
server.listen(Number(process.argv[2]), '127.0.0.1');
process.on('SIGTERM', () => server.close());
