from config.entry import tollbridge

tollbridge()
