-- The soak's load for wrk: a pause before each request, and every fourth ends its connection.
local threads = {}
local requests = { [true] = "close", [false] = "keep-alive" }
local sent = 0

closed = 0

function setup(thread)
    table.insert(threads, thread)
end

function delay()
    return 32
end

function request()
    sent = sent + 1
    return wrk.format("GET", "/", { Connection = requests[sent % 4 == 0] })
end

function response(_, headers)
    if headers.Connection == "close" then
        closed = closed + 1
    end
end

function done()
    io.write(string.format("%d connections closed\n", threads[1]:get("closed")))
end
