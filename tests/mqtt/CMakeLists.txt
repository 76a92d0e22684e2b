tanist_pytests(Mqtt browser connect delivery failover limits malformed native properties ranked
               restart retained sessions shared stock_clients subscriptions websocket wills)
