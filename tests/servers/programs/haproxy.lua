-- These are sample fetches, since haproxy makes an action or a service yield when it runs for long.

core.register_fetches("block", function()
    return os.execute("sleep 0.1")
end)

core.register_fetches("compute", function()
    local finish = os.clock() + 0.1
    while os.clock() < finish do end
    return true
end)
