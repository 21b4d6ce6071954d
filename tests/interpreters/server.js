// An Express server. Each path names a function that holds its loop up, and the line that does is
// marked.
// clang-format off
const {execFileSync} = require('child_process');
const crypto = require('crypto');
const express = require('express');
const zlib = require('zlib');

const LENGTH = 70;
const rows = Array.from({length: 5000}, (_, id) => ({id, tags: Array(40).fill('a')}));
const blob = Buffer.from(JSON.stringify(rows));

function mix(seed) {
    for (let i = 0; i < 200000; i++)      // mix
        seed = (seed * 31 + i) % 1000003; // mix
    return seed;                          // mix
}

function middle(seed) {
    return mix(seed) + 1;
}

function fibonacci(n) {                                     // fibonacci
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); // fibonacci
}

function checkName() {
    return /^([a-z]+ ?)+$/.test('a'.repeat(20) + '!'); // checkName
}

function encodeRows() {
    return JSON.parse(JSON.stringify(rows)); // encodeRows
}

class Index {
    build() {
        const words = new Map();                 // build
        for (let i = 0; i < 30000; i++)          // build
            words.set(`word ${i}`, {i, of: [i]}); // build
        return words;                            // build
    }
}

const hashPassword = () => crypto.pbkdf2Sync('secret', 'salt', 20000, 32, 'sha256'); // hashPassword

const work = {
    mix: function caller() { return middle(1); },
    fibonacci: function caller() { return fibonacci(27); },
    checkName,
    encodeRows,
    build: function caller() { return new Index().build(); },
    hashPassword,
    compress() {
        return zlib.gzipSync(blob, {level: 9}); // compress
    },
    runTool() {
        return execFileSync('sleep', [String(LENGTH / 1000)]); // runTool
    },
    takeNap() {
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, LENGTH); // takeNap
    },
    größe() {
        return Float64Array.from(blob.subarray(0, 200000)).sort().length; // größe
    },
};

const server = express()
                   .get('/:name', async function handle(request, response) {
                       await null;
                       for (const end = Date.now() + LENGTH;
                            request.params.name in work && Date.now() < end;)
                           work[request.params.name]();
                       response.send('ok');
                   })
                   .listen(0, '127.0.0.1', () => console.log('port', server.address().port));
