package rpc

import (
	"strings"

	"tau/internal/agent"
	"tau/internal/protocol"
	"tau/internal/sessions"
	"tau/internal/sys/cli"
)

// run returns the data of the response to a command, or nil if there is none.
// To add a command, give it a type in [protocol.Commands] and a case here.
func (c *call) run(command protocol.Record) (data any, err error) {
	a := c.agent
	switch args := command.(type) {
	// Starting, feeding and stopping work.
	case *protocol.Prompt:
		return c.prompt(args)
	case *protocol.Steer:
		return c.submit(args.Message, args.Images, agent.Input{Queue: sessions.Steer})
	case *protocol.FollowUp:
		return c.submit(args.Message, args.Images, agent.Input{Queue: sessions.FollowUp})
	case *protocol.Continue:
		return c.continueRun(args)
	case *protocol.SendMessage:
		return c.sendMessage(args)
	case *protocol.Abort:
		a.Abort()
	case *protocol.ClearQueue:
		return a.ClearQueue(), nil
	case *protocol.SetSteeringMode:
		a.SetQueueMode(sessions.Steer, args.Mode)
	case *protocol.SetFollowUpMode:
		a.SetQueueMode(sessions.FollowUp, args.Mode)
	case *protocol.Compact:
		return later{}, a.Compact(args.CustomInstructions, func(result *protocol.Compaction, err error) { c.respond(result, err) })
	case *protocol.SetAutoCompaction:
		a.SetAutoCompaction(args.Enabled)
	case *protocol.SetAutoRetry:
		a.SetAutoRetry(args.Enabled)
	case *protocol.AbortRetry:
		a.AbortRetry(c.succeed)
		return later{}, nil
	case *protocol.Bash:
		return later{}, a.RunShell(c.id, *args, func(result protocol.BashResult, err error) { c.respond(result, err) })
	case *protocol.AbortBash:
		a.AbortShells(c.succeed)
		return later{}, nil

	// The model and the tools.
	case *protocol.GetState:
		state := a.State()
		state.Sandbox, state.ToolsIn = a.Workspace().Site.State()
		return state, nil
	case *protocol.GetCapabilities:
		return capabilities(), nil
	case *protocol.GetCommands:
		return c.getCommands(), nil
	case *protocol.GetResources:
		return c.getResources()
	case *protocol.GetTools:
		return c.getTools(), nil
	case *protocol.SetTools:
		return nil, c.setTools(args.Tools)
	case *protocol.SetMode:
		a.SetMode(args.Mode)
	case *protocol.Reload:
		return nil, c.server.reload()
	case *protocol.GetAvailableModels:
		return c.getAvailableModels()
	case *protocol.SetModel:
		return a.SetModel(args.Provider, args.ModelID)
	case *protocol.CycleModel:
		return a.CycleModel() // a nil pointer is sent as null
	case *protocol.GetAvailableThinkingLevels:
		return protocol.ThinkingLevels{Levels: a.ThinkingLevels()}, nil
	case *protocol.SetThinkingLevel:
		return nil, a.SetThinkingLevel(args.Level)
	case *protocol.CycleThinkingLevel:
		level, err := a.CycleThinkingLevel()
		if level == "" {
			return null, err
		}
		return protocol.ThinkingLevel{Level: level}, err

	// Reading sessions.
	case *protocol.GetMessages:
		return c.getMessages(args.Last)
	case *protocol.GetLastAssistantText:
		return protocol.LastText{Text: a.LastAnswer()}, nil
	case *protocol.GetSessionStats:
		return a.Stats(), nil
	case *protocol.GetEntries:
		return c.getEntries(args)
	case *protocol.GetBranch:
		return later{}, a.Read(c.sendBranch)
	case *protocol.GetTree:
		return c.fromWholeSession(tree)
	case *protocol.GetForkMessages:
		return c.fromWholeSession(forkMessages)
	case *protocol.GetChanges:
		return c.getChanges(args)
	case *protocol.ListSessions:
		return c.listSessions(args.All)
	case *protocol.SearchSessions:
		return c.searchSessions(args)
	case *protocol.ExportHTML:
		return c.exportHTML(args.OutputPath)

	// Marking sessions, and moving between them.
	case *protocol.SetSessionName:
		return nil, nameSession(args.Name, a.SetName)
	case *protocol.RenameSession:
		return nil, c.renameSession(args)
	case *protocol.SetLabel:
		return nil, nameEntryField(a.SetLabel(args.EntryID, strings.TrimSpace(args.Label)))
	case *protocol.AppendEntry:
		id, err := a.AppendCustom(args.CustomType, args.Data)
		return protocol.Appended{EntryID: id}, err
	case *protocol.NewSession:
		return protocol.Moved{}, c.announceMove("new", a.NewSession(args.ParentSession))
	case *protocol.SwitchSession:
		return protocol.Moved{}, c.switchSession(args.SessionPath)
	case *protocol.Clone:
		return protocol.Moved{}, c.announceMove("fork", a.Clone())
	case *protocol.Fork:
		return c.fork(args)
	case *protocol.NavigateTree:
		return c.navigateTree(args)

	case *protocol.UIRequest:
		return later{}, c.requestUI(args)
	}
	return nil, nil
}

func capabilities() protocol.Capabilities {
	return protocol.Capabilities{
		Version:   cli.Version,
		PiVersion: protocol.PiVersion,
		Commands:  typeNames(protocol.Commands()),
		Events:    typeNames(protocol.Events()),
		Hooks:     protocol.Hooks(),
	}
}

func typeNames(records []protocol.Record) (names []string) {
	for _, record := range records {
		names = append(names, record.Type())
	}
	return names
}
