package rpc

import "tau/internal/protocol"

// getResources waits for the extensions in the background, so that no command behind it has to.
func getResources(c *call, _ protocol.GetResources) {
	server := c.peer.server
	resources := c.agent.Workspace().Resources
	c.inBackground(func() {
		if c.peer.extension == nil { // an extension could be waiting for itself
			server.waitFor(c.ctx, extensions)
		}
		c.respond(protocol.Resources{
			ContextFiles: nonNil(resources.ContextFiles()),
			Skills:       nonNil(resources.SkillNames()),
			Extensions:   nonNil(server.runningExtensions()),
		}, nil)
	})
}

func (s *Server) runningExtensions() (paths []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, peer := range s.peers {
		if peer.extension != nil && peer.hasRegistered {
			paths = append(paths, peer.extension.Path)
		}
	}
	return paths
}
